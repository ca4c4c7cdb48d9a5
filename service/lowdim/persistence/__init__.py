"""Models as bytes: the container, the model file, and a frozen codec for each format version."""
