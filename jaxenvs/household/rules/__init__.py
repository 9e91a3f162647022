"""What AI2-THOR's commands do in a room of boxes, and how a task is scored there."""
