"""Training by gradient steps, with labels or without."""
