"""Completes a config for its data."""
