"""From the poses of shapes to a short list of contact points."""
