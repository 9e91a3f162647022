"""The `goright` package's own API, over our rules: `goright.env` and `goright.utils`."""
