"""Models as bytes: the codec of the newest format, upgrades from older ones, the container and the model file."""
