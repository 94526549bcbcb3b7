"""Ray, for all work that spreads."""
