"""Fitting: by epochs, to convergence, and with few or wrong labels."""
