"""What policies learn, and how well the experts do."""
