"""Arrays in, frozen dataclasses out. No labels and no I/O."""
