import io
import pickle

import numpy as np
import pytest

import riemcl
from riemcl.plugins.registry import registry


class Root(riemcl.PullbackMetric):
    def phi(self, X):
        return riemcl.spd.powm(X, 0.5)

    def phi_inverse(self, Z):
        return Z @ Z


class Listing(pickle.Unpickler):
    def __init__(self, content):
        super().__init__(io.BytesIO(content))
        self.names = set()

    def find_class(self, module, name):
        if not module.startswith("numpy"):
            self.names.add(f"{module}.{name}")
        return super().find_class(module, name)


@pytest.mark.parametrize("kind", ["SPDClassifier", "SPDRegressor"])
def test_a_pickle_names_public_classes_alone(kind, matrices):
    X, y = matrices
    estimator = getattr(riemcl, kind)().fit(X, y)
    unpickler = Listing(pickle.dumps(estimator))
    np.testing.assert_array_equal(unpickler.load().predict(X), estimator.predict(X))
    assert unpickler.names == {f"riemcl.{kind}", "riemcl.Model"}


def test_a_pickle_brings_the_plugins_that_its_program_registered(matrices):
    X, y = matrices
    estimator = riemcl.SPDClassifier("auto", head={"name": "spd_mlr", "metric": Root()}).fit(X, y)
    content = pickle.dumps(estimator)
    registry.cache_clear()  # as in another process
    try:
        np.testing.assert_allclose(
            pickle.loads(content).predict_proba(X), estimator.predict_proba(X)
        )
    finally:
        registry.cache_clear()
