"""The rules that find a header, the way round that a table lies, and the role of each column."""
