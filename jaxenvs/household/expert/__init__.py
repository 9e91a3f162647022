"""The scripted policy, and the planner behind it."""
