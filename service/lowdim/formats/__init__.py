"""Bytes to tables and back. Each reader gives grids of cells, and one set of rules makes a table of them."""
