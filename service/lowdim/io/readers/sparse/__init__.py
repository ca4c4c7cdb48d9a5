"""Formats that hold a matrix apart from its labels, mostly a sparse one. Each gives an `Annotated`."""
