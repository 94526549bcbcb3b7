"""Folds, scores, and what a run found."""
