"""From contacts, joint limits and the weld to the accelerations that respect them."""
