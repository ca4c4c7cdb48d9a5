"""What routes compute. A task runs on the event loop or in a worker, so it imports no web framework."""
