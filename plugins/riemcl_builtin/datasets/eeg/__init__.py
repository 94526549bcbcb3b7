"""Recordings that MNE reads, and MOABB's datasets."""
