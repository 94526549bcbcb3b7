"""Reference values that were computed with plain NumPy."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from maths_helpers import feed_of, loss_batch, matrices, spectral, tensor

import riemcl
from riemcl import Encoding, spd

ORACLE = json.loads(Path(__file__).with_name("oracle.json").read_text("utf-8"))


def assert_matches(found, expected):
    torch.testing.assert_close(found.detach(), tensor(expected), rtol=0, atol=1e-9)


def network(weights, **options):
    dims = [len(weights[0]), *(len(weight[0]) for weight in weights)]
    encoder = riemcl.create("encoder", "spdnet", size=dims[0], dims=dims, **options)
    encoder.load_state_dict(
        {f"weights.{depth}": tensor(weight) for depth, weight in enumerate(weights)}
    )
    return encoder


@pytest.mark.parametrize(
    "case", ORACLE["metrics"]["cases"], ids=lambda case: f"{case['name']}{case['options']}"
)
def test_metrics(case):
    S, P, A = (tensor(ORACLE["metrics"][key]) for key in "SPA")
    metric = riemcl.create("metric", case["name"], **case["options"])
    assert_matches(metric.dist(S[:, None], P[None]), case["dist"])
    assert_matches(metric.pairwise(S, P).sqrt(), case["dist"])
    assert_matches(metric.mlr_logits(S, P, A), case["logits"])


@pytest.mark.parametrize("dense", [False, True])
def test_spdnet(dense):
    case = ORACLE["spdnet"]
    encoder = network(case["weights"], threshold=case["threshold"])
    descriptor = riemcl.create("descriptor", "covariance", ridge_absolute=case["ridge"])
    ((x, domains),) = feed_of(np.array(case["frames"]), descriptor, encoder).inputs()
    assert isinstance(x, spd.LowRank)
    encoding = encoder(x.dense() if dense else x, domains)
    logs = tensor(case["log_output"])
    assert_matches(spd.logm(encoding.spd), logs)
    assert_matches(encoding.features @ encoding.features.T, logs.flatten(1) @ logs.flatten(1).T)


def test_infonce():
    case = ORACLE["infonce"]
    views = (Encoding(torch.ones(4, 1, 1), tensor(case[key])) for key in ("anchors", "views"))
    assert_matches(
        riemcl.create("loss", "infonce", temperature=case["temperature"])(loss_batch(*views)),
        case["loss"],
    )


def test_infonce_against_the_other_views_with_centred_features():
    anchors, views = (np.array(ORACLE["infonce"][key]) for key in ("anchors", "views"))
    a, v = (
        (x - x.mean(0)) / np.linalg.norm(x - x.mean(0), axis=1, keepdims=True)
        for x in (anchors, views)
    )
    scores = np.exp(a @ v.T / 0.5)
    loss = riemcl.create("loss", "infonce", temperature=0.5, negatives="views", center=True)
    found = loss(loss_batch(*(Encoding(torch.ones(4, 1, 1), tensor(x)) for x in (anchors, views))))
    assert_matches(found, -np.log(scores.diagonal() / scores.sum(1)).mean())


@pytest.mark.parametrize("space", ["output", "projected_log"])
def test_rml(space):
    case = ORACLE["rml"]
    margins = {key: case[key] for key in ("positive_margin", "negative_margin")}
    encode = network([case["W"]]) if space == "projected_log" else Encoding
    batch = loss_batch(encode(tensor(case["anchors"])), encode(tensor(case["views"])))
    assert_matches(riemcl.create("loss", "rml", space=space, **margins)(batch), case[space])


def test_rml_with_labels_pairs_by_class_and_skips_the_unlabelled():
    X, labels = matrices(6, 3), [0, 0, 1, 1, 1, -1]
    logs = spectral(X, np.log)
    pairs = [
        (labels[i] == labels[j], float((logs[i] - logs[j]).square().sum()))
        for i in range(5)
        for j in range(i)
    ]
    pull = np.mean([max(squared, 4) for same, squared in pairs if same])
    push = np.mean([max(6 - squared, 0) for same, squared in pairs if not same])
    loss = riemcl.create("loss", "rml", positive_margin=4, negative_margin=6)
    assert_matches(loss(loss_batch(Encoding(X), labels=labels)), pull + push)
