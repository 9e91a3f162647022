"""A folder for each served package. `serve` puts it on `sys.path`, which workers are given."""
