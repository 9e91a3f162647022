"""The original's wrappers, which have old Gym's interface."""
