"""The simulators that can step a scene, and the choice between them."""
