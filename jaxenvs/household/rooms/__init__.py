"""Where episodes start: generated rooms, and scenes exported from Unity."""
