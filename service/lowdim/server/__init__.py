"""The HTTP service around the library. Only `cli` imports it, and only it imports a web framework or SQL."""
