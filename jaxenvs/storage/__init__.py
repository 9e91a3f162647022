"""Every stored format with its migrations, and writing files whole."""
