"""PCA and PCoA: their options, their fits and their fitted classes. Only this package tells the kinds apart."""
