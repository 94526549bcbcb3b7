"""What the `mne` and `moabb` datasets are made of."""
