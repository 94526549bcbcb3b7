"""Signals in text files."""
