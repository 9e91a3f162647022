"""What Meta-World and Fetch share: a robot arm in a simulated scene, as an environment."""
