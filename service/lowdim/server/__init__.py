"""The HTTP service around the library. Nothing outside this package imports it, a web framework or SQL."""
