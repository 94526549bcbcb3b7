"""Fits a model as planned."""
