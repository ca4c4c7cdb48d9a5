"""The mathematics: arrays in, frozen dataclasses out, with no labels and no I/O.

`rows` is always n_samples × n_features, and `scores` is n_samples × n_components.
"""
