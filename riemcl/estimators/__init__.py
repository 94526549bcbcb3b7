"""riemcl as scikit-learn estimators."""
