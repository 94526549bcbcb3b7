"""Learning on symmetric positive definite matrices: contrastive pretraining and Riemannian classifiers."""

import lazy_loader

__version__ = "0.1.0"

# The names in __init__.pyi load on first use, so that the command line starts without torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
