"""The path by which estimators pickled with release 0.1.0 name their class."""

from riemcl.estimators.classifier import SPDClassifier as SPDClassifier
