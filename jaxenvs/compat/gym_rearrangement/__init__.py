"""The `gym_rearrangement` package's own API, over our Fetch: its `envs` and its `core` wrappers."""
