"""Our environments behind gym3's interface, and gym3's environments behind ours."""
