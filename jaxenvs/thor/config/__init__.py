"""The configuration: its keys, its presets, and reading it from YAML."""
