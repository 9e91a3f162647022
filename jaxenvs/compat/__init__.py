"""The originals' own APIs, with all their quirks, kept apart from the environments."""
