"""One override gives a paper's config its column of the comparison, here on generated data."""

from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

import riemcl

# The options only shorten the training, as does the rest of SMALL.
RIVALS = (
    "baselines=[{name: spdml_aim, dimension: 3, between: 1, iterations: 2},"
    " {name: spdml_stein, dimension: 3, between: 1, iterations: 2}, {name: grnet, epochs: 5},"
    " {name: mrmml, rounds: 1}, {name: symnet, threshold: 4e-3}, {name: gdlnet, epochs: 10, order: 3},"
    " {name: spdnet, epochs: 5}, {name: spdnet_bn, epochs: 5}]"
)
SMALL = ["pretrain=null", "encoder.dims=[36, 4]", "train.penalty=1"]
FEW = ["data.size=6", "protocol={name: per_class, train: 3, test: 2, repeats: 1}"]


def frames(label, rng):
    """Stripes of changing strength, which run across in one class and down in the other."""
    stripes = rng.uniform(-60, 60, (8, 6, 1)) + rng.uniform(-3, 3, (8, 6, 6))
    return (128 + (stripes.mT if label else stripes)).astype(np.uint8)


def new(path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return path


def write_ytc(label, clip, images):
    for n, image in enumerate(images):
        Image.fromarray(image).save(new(f"data/person{label}/clip{clip}/{n}.png"))


def write_mdsd(label, clip, images):
    with av.open(new(f"data/scene{label}/{clip}.avi"), "w") as video:
        stream = video.add_stream("ffv1", rate=25, width=6, height=6, pix_fmt="gray")
        for image in images:
            video.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="gray")))
        video.mux(stream.encode())


def write_afew(label, clip, images):
    path = new(f"data/{'train' if clip < 3 else 'val'}/{label + 1}/{clip}_1.mat")
    savemat(path, {"Y1": np.cov(images.reshape(8, 36).T) + np.eye(36)})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("config", "write", "overrides"),
    [
        ("symcl_ytc", write_ytc, FEW),
        ("symcl_mdsd", write_mdsd, FEW),
        ("symcl_afew", write_afew, []),
    ],
)
def test_a_papers_config_scores_its_whole_column(config, write, overrides):
    rng = np.random.default_rng(0)
    for label, clip in np.ndindex(2, 5):
        write(label, clip, frames(label, rng))
    scores = riemcl.run(config, ["data.path=data", *SMALL, *overrides, RIVALS], "a").scores
    rivals = scores.keys() - {"model"}
    assert len(rivals) == 8
    for name in rivals:
        assert scores[name]["accuracy"]["mean"] == 1, name
