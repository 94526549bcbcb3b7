"""One ridge head on all of a model's branches."""
