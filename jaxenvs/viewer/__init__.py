"""The page that `jaxenvs view` serves. It needs the extra `viewer`."""
