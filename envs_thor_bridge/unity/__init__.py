"""Starting AI2-THOR's Unity process, and talking to it."""
