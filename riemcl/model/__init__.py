"""A trained model, its branches and its files."""

# Pickled estimators name the class by this path.
from riemcl.model.model import Model as Model
