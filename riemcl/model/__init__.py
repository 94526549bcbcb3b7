"""A model's branches and head: samples in, answers out. It knows nothing of training."""

from functools import partial

from riemcl.moved import moved_name

__getattr__ = partial(moved_name, __name__)
