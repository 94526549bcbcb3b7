"""A run: its folds, its folder and its result."""
