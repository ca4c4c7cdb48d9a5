"""Options, and what a fitted PCA or PCoA is: numerics with labels, and its tables."""
