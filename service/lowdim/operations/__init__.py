"""One function for each thing that a user asks for. It is the same function inline and in a worker."""
