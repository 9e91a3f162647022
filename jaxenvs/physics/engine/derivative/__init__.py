"""The derivative of a step, taken at the solver's solution. See docs/guides/gradients.md."""
