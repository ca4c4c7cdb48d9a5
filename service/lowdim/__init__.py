"""PCA and PCoA as a REST service."""

__version__ = "1.0.0"
