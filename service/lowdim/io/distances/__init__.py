"""Tables of distances: squares, triangles, lists of pairs, and similarities."""
