"""Measurements of jaxenvs. `python -m bench --help` lists them."""
