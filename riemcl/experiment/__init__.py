"""Completing a config for its data, fitting a model, and a run with its folder."""
