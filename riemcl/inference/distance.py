"""How far samples lie from anything that a model saw in training."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from riemcl.data.samples import Samples
from riemcl.errors import UserError
from riemcl.interfaces.encoder import Encoding
from riemcl.model.encoding import read_all
from riemcl.model.landmarks import Landmarks, sketch
from riemcl.model.parts import AnyModel, Feeds, ModelParts, answers_of, main_branch
from riemcl.model.texture import Texture

_MOST_LANDMARKS = 512
_MOST_BRANCHES = 3
_TEXTURE_SHARE = 0.25


def _spread_over_classes(samples: Samples) -> np.ndarray:
    """All samples or, of many, an even share of each class, so that a rare one stays familiar."""
    place = np.zeros(len(samples))
    classes = np.unique(samples.labels, return_inverse=True)[1]  # or numbers, each one its own
    random = np.random.default_rng(0)
    for members in np.split(classes.argsort(), np.cumsum(np.bincount(classes))[:-1]):
        place[members] = random.permutation(len(members)) + random.random(len(members))
    return np.sort(place.argsort()[:_MOST_LANDMARKS])


def with_training_record(model: AnyModel, samples: Samples, feeds: Feeds) -> AnyModel:
    """The model with what its training samples were like: their channels, lengths and landmarks."""
    branches, index = dict(model.branches), _spread_over_classes(samples)
    groups = None if samples.groups is None else samples.groups[index]
    for name in list(branches)[:_MOST_BRANCHES]:
        points = read_all(branches[name].encoder, feeds[name], index, lambda e: sketch(e.features))
        branches[name] = replace(branches[name], landmarks=Landmarks.of(points, groups))
    lengths = np.quantile(samples.lengths, [0, 0.5, 1], method="lower").tolist()
    channels = list(samples.channels) if samples.channels else None
    texture = Texture.of(samples[index], main_branch(model).preprocessing.magnitude)
    model = replace(model, knows_constant=not samples.magnitudes[samples.labelled].all())
    return replace(model, branches=branches, channels=channels, lengths=lengths, texture=texture)


def _landmarks_of(model: ModelParts) -> dict[str, Landmarks]:
    return {name: branch.landmarks for name, branch in model.branches.items() if branch.landmarks}


def _combined(model: ModelParts, samples: Samples, distances: list[Tensor]) -> np.ndarray:
    """The branches' root mean square, in a geometric mean with the texture's distance, whose tail is long."""
    distance = torch.stack(distances).square().mean(0).sqrt()
    if model.texture:
        texture = model.texture.distance(samples, main_branch(model).preprocessing.magnitude)
        distance = distance ** (1 - _TEXTURE_SHARE) * texture**_TEXTURE_SHARE
    return distance.numpy()


def distances_of(model: ModelParts, samples: Samples) -> np.ndarray:
    """(N,), where 1 is usual among the training samples."""
    distances = []
    for name, landmarks in _landmarks_of(model).items():
        branch = model.branches[name]
        feed = branch.feed(samples)
        feed.forget()

        def read(encoding: Encoding, landmarks: Landmarks = landmarks) -> Tensor:
            return landmarks.distance(sketch(encoding.features))

        distances.append(read_all(branch.encoder, feed, None, read))
    if not distances:
        raise UserError("this model holds no record of its training samples: fit it again")
    return _combined(model, samples, distances)


def answers_and_distances(
    model: ModelParts, samples: Samples
) -> tuple[np.ndarray, np.ndarray | None]:
    """Both from one pass. A model of an earlier release has no distances."""
    landmarks, found = _landmarks_of(model), defaultdict(list)

    def measure(name: str, encoding: Encoding) -> None:
        if name in landmarks:
            found[name].append(landmarks[name].distance(sketch(encoding.features)))

    answers = answers_of(model, samples, measure)
    if not found:
        return answers, None
    return answers, _combined(model, samples, [torch.cat(own) for own in found.values()])
