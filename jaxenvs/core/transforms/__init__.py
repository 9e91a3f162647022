"""Our additions to JAX's `vmap`, `grad` and `jit`."""
