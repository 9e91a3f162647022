"""`install` puts this folder on `sys.path`, for the workers that a script starts."""
