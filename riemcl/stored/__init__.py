"""A model's files, and a migration from each earlier format."""
