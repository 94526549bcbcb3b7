"""`backbone` on tiny random networks in folders, and on two real ones where the hub can be reached."""

import json
import logging
import shutil
import sys
from hashlib import sha256
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

import riemcl
from riemcl import UserError, spd
from riemcl_builtin.descriptors import _feature_cache
from riemcl_builtin.descriptors._network import Network
from riemcl_builtin.descriptors._network_files import find_network

transformers = pytest.importorskip("transformers")
TINY = {
    "hidden_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 16,
}
RESNET = {"embedding_size": 4, "hidden_sizes": [4, 8], "depths": [1, 1]}


def save(kind, folder, seed=0, **options):
    torch.manual_seed(seed)
    config = transformers.AutoConfig.for_model(kind, **options)
    network = transformers.AutoModel.from_config(config).eval()
    network.save_pretrained(folder)
    return network


@pytest.fixture
def vit():
    return save("vit", "net", **TINY, image_size=32, patch_size=8)


@pytest.fixture
def extracted(monkeypatch):
    """With an empty cache: how many frames each pass through a network took."""
    counts, features = [], Network.features

    def counting(self, frames, side):
        counts.append(len(frames))
        return features(self, frames, side)

    monkeypatch.setattr(Network, "features", counting)
    monkeypatch.setattr(_feature_cache, "CACHE", _feature_cache.FeatureCache())
    return counts


def stripes(count=12, frames=3):
    """Colour sets whose stripes are upright in one class and level in the other."""
    y = np.arange(count) % 2
    pattern = np.broadcast_to(np.arange(16) // 2 % 2 * 150, (16, 16))
    noise = np.random.default_rng(0).integers(0, 100, (count, frames, 16, 16, 3))
    return (np.stack([pattern, pattern.T])[y, None, :, :, None] + noise).astype(np.uint8), y


def features_of(X, **options):
    x = torch.as_tensor(X, dtype=torch.float64)
    descriptor = riemcl.create("descriptor", "backbone", **({"model": "net"} | options))
    descriptor.fit(spd.Sets.of(x), torch.zeros(len(x)))
    return descriptor.prepare(x)


@pytest.mark.slow
def test_features_are_the_class_token_and_the_quarters(vit):
    Path("net/preprocessor_config.json").write_text(
        '{"image_mean": [0.1, 0.2, 0.3], "image_std": 0.5}'
    )
    frames = torch.rand(2, 3, 32, 32)
    tokens = vit((frames - torch.tensor([0.1, 0.2, 0.3])[:, None, None]) / 0.5).last_hidden_state
    quarters = tokens[:, 1:].reshape(2, 2, 2, 2, 2, 16).mean((2, 4)).flatten(1, 2)
    found = Network(find_network("net", None, None)).features(frames, 32)
    torch.testing.assert_close(found[:, 0], torch.cat([tokens[:, :1], quarters], 1))


def test_the_middle_layer_is_halfway_and_of_unit_spread():
    network = save("resnet", "net", **RESNET)
    Path("net/preprocessor_config.json").write_text('{"do_normalize": false}')
    frames = torch.rand(2, 3, 32, 32)
    corner = network.encoder.stages[0](network.embedder(frames))[..., :4, :4].mean((2, 3))
    spread = (corner.var(1, correction=0, keepdim=True) + 1e-5).sqrt()
    found = Network(find_network("net", None, None)).features(frames, 32)[:, 1, 0]
    torch.testing.assert_close(found[:, :4], (corner - corner.mean(1, keepdim=True)) / spread)
    assert not found[:, 4:].any()


def test_layer_and_side_are_options_and_layers_share_a_pass(vit, extracted):
    X = stripes(2)[0]
    last, middle = (features_of(X, axes=3, layer=layer) for layer in ("last", "middle"))
    assert sum(extracted) == 2 * 3
    assert not torch.equal(last, middle)
    assert not torch.allclose(last, features_of(X, axes=3, side=16))


@pytest.mark.parametrize(
    ("kind", "options", "vectors"),
    [
        ("resnet", RESNET, 4),
        ("resnet", RESNET | {"num_channels": 1}, 4),
        ("vit", TINY | {"image_size": 224, "patch_size": 16}, 5),
        ("dinov2_with_registers", TINY, 5),
        ("clip", {"vision_config": TINY, "text_config": TINY | {"vocab_size": 9}}, 5),
        ("dinov3_convnext", {"hidden_sizes": [4, 4, 8, 8], "depths": [1] * 4}, 5),
        ("swin", {"embed_dim": 4, "depths": [1], "num_heads": [1], "image_size": 28}, 4),
    ],
)
def test_other_architectures_take_grey_and_colour(kind, options, vectors):
    save(kind, "net", **options)
    X = stripes(4)[0]
    assert (
        features_of(X, axes=3).shape == features_of(X[..., 0], axes=3).shape == (4, 3, vectors, 4)
    )


def seen_by_the_network(frames, checksum=None):
    network, seen = Network(find_network("net", None, checksum)), []
    network.module.register_forward_pre_hook(
        lambda module, _, given: seen.append(given["pixel_values"]), with_kwargs=True
    )
    network.features(frames, 32)
    return seen[0][0, :, 0, 0].tolist()


ORANGE = (torch.tensor([230.0, 120, 30]) / 255)[None, :, None, None].expand(1, 3, 8, 8)


@pytest.mark.parametrize(
    ("family", "nested", "expected"),
    [
        ("MobileViT", False, (0.12, 0.47, 0.90)),
        ("Siglip", True, (0.80, -0.06, -0.76)),
        ("EfficientNet", False, (1.61, -0.12, -1.53)),
    ],
)
def test_colours_are_those_of_the_networks_own_processor(vit, family, nested, expected):
    name = f"{family}ImageProcessor"
    processor = getattr(transformers, f"{name}Pil", None) or getattr(transformers, name)
    processor().save_pretrained("net")
    if nested:  # as a processor of images and text saves it
        own = Path("net/preprocessor_config.json")
        Path("net/processor_config.json").write_text(f'{{"image_processor": {own.read_text()}}}')
        own.unlink()
    assert seen_by_the_network(ORANGE) == pytest.approx(expected, abs=0.006)


@pytest.mark.parametrize("kind", ["DINOv3ViTImageProcessorFast", "NotBuiltIn"])
def test_a_processor_that_cannot_be_built_still_gives_its_mean_and_spread(vit, kind):
    settings = {"image_processor_type": kind, "image_mean": [0.5] * 3, "image_std": [0.5] * 3}
    Path("net/preprocessor_config.json").write_text(json.dumps(settings))
    assert seen_by_the_network(ORANGE) == pytest.approx((0.80, -0.06, -0.76), abs=0.006)


def test_a_grey_network_takes_its_processors_grey():
    save("vit", "net", **TINY, image_size=32, patch_size=8, num_channels=1)
    Path("net/preprocessor_config.json").write_text('{"image_mean": [0.2], "image_std": [0.5]}')
    assert seen_by_the_network(ORANGE) == pytest.approx([(380 / 765 - 0.2) / 0.5], abs=1e-5)


def test_a_model_of_format_2_keeps_the_colours_that_it_was_trained_on(vit):
    Path("net/preprocessor_config.json").write_text(
        '{"image_processor_type": "MobileViTImageProcessor", "do_flip_channel_order": true}'
    )
    files = ("config.json", "preprocessor_config.json", "model.safetensors")
    pinned = sha256(b"".join(sha256(Path("net", one).read_bytes()).digest() for one in files))
    found = seen_by_the_network(ORANGE, pinned.hexdigest())
    assert found == pytest.approx((1.82, 0.07, -1.28), abs=0.006)


@pytest.mark.parametrize("side", [32, 48])
def test_a_masked_autoencoder_sees_every_patch_in_order(vit, side):
    masked = save("vit_mae", "mae", **TINY, image_size=32, patch_size=8)
    frames, network = torch.rand(2, 3, side, side), Network(find_network("mae", None, None))
    found = network.features(frames, side)
    assert torch.equal(found, network.features(frames, side))
    masked.config.mask_ratio, rows = 0.0, side // 8
    mean, spread = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    output = masked((frames - mean) / spread, interpolate_pos_encoding=True)
    order = output.ids_restore[..., None].expand(-1, -1, 16)
    patches = output.last_hidden_state[:, 1:].gather(1, order).reshape(2, rows, rows, 16)
    corner = patches[:, : rows // 2, rows // 2 :].mean((1, 2))
    torch.testing.assert_close(found[:, 0, 2], corner, atol=1e-4, rtol=0)


def test_the_range_of_the_pixels_is_worked_out(vit):
    X = stripes(4)[0].astype(float)
    X[:, 0, 0, :2] = [[0], [255]]
    expected = features_of(X / 255, axes=3)
    for other in (X, 16 * X - 1000):
        torch.testing.assert_close(features_of(other, axes=3), expected, atol=1e-4, rtol=0)


@pytest.mark.slow
def test_a_run_sees_each_frame_once(vit, extracted, caplog):
    X, y = stripes()
    np.savez("sets.npz", X=X, y=y)
    caplog.set_level(logging.INFO, "riemcl")
    settings = ["data.path=sets.npz", "descriptor.model=net", "protocol.folds=2"]
    result = riemcl.run("backbone", settings, "a")
    assert sum(extracted) == 12 * 3
    assert "extracting features" in caplog.text
    assert result.scores["model"]["accuracy"]["mean"] == 1
    assert not result["warnings"]


@pytest.mark.slow
def test_a_saved_model_pins_its_network(vit):
    X, y = stripes()
    np.savez("sets.npz", X=X, y=y)
    model = riemcl.fit(
        "backbone", ["data.path=sets.npz", "descriptor.model=net", "descriptor.axes=4"]
    ).model
    model.save("model")
    expected = model.predict_proba(X)
    assert (
        Path("model/weights.safetensors").stat().st_size
        < Path("net/model.safetensors").stat().st_size / 2
    )
    shutil.move("net", "moved")
    with pytest.raises(UserError, match="If the folder has moved"):
        riemcl.load("model").predict(X)
    description = Path("model/model.json")
    description.write_text(description.read_text().replace('net"', 'moved"'))
    np.testing.assert_allclose(riemcl.load("model").predict_proba(X), expected)
    save("vit", "moved", seed=1, **TINY, image_size=32, patch_size=8)
    with pytest.raises(UserError, match="has changed"):
        riemcl.load("model").predict(X)


def pickled_weights():
    Path("net/model.safetensors").rename("net/pytorch_model.bin")


def own_code():
    Path("net/own.py").write_text("open('ran', 'w')")
    classes = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    Path("net/config.json").write_text(json.dumps({"model_type": "own", "auto_map": classes}))


def missing_weights():
    weights = load_file("net/model.safetensors")
    save_file({key: weights[key].clone() for key in sorted(weights)[1:]}, "net/model.safetensors")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (pickled_weights, "needs config.json and model.safetensors"),
        (own_code, "never run"),
        (missing_weights, "lacks the weights"),
        (lambda: Path("net/model.safetensors").write_bytes(b"cut"), "cannot read the network"),
        (lambda: save("bert", "net", **TINY, vocab_size=9), "takes no images"),
    ],
)
def test_an_unusable_network_is_refused(vit, spoil, message):
    spoil()
    with pytest.raises(UserError, match=message):
        features_of(stripes(2)[0])
    assert not Path("ran").exists()


def test_offline_the_hubs_cache_serves_or_the_message_says_what_to_do(vit, monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    with pytest.raises(UserError, match="offline, run `hf download some/net --local-dir"):
        features_of(stripes(2)[0], model="some/net")
    commit, repository = "a" * 40, tmp_path / "hub/models--some--net"
    shutil.copytree("net", repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(commit)
    settled = riemcl.create("descriptor", "backbone", model="some/net").settled
    assert (settled["model"], settled["revision"]) == ("some/net", commit)
    assert settled["checksum"] == find_network("net", None, None).checksum


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(UserError, match=r"\[vision\]"):
        features_of(stripes(2)[0])


def test_a_full_cache_drops_the_longest_unused_frame():
    cache, seen = _feature_cache.FeatureCache(most_bytes=8), []

    def double(frames):
        seen.extend(frames.flatten().tolist())
        return 2 * frames

    for values in ([1.0, 2.0, 1.0], [1.0], [3.0], [1.0, 2.0], [4.0, 5.0, 6.0]):
        frames = torch.tensor(values)[:, None]
        assert torch.equal(cache.features(frames, double, "source", batch=2), 2 * frames)
    assert seen == [1, 2, 3, 2, 4, 5, 6]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["facebook/dinov2-small", "microsoft/resnet-50"])
def test_real_networks_tell_stripes_apart(name):
    try:
        find_network(name, None, None)
    except UserError as error:
        if "could not be downloaded" not in str(error):
            raise
        pytest.skip("the hub cannot be reached")
    X, y = stripes(8, frames=1)
    np.savez("sets.npz", X=X[:4], y=y[:4])
    model = riemcl.fit("backbone", ["data.path=sets.npz", f"descriptor.model={name}"]).model
    assert model.predict(X[4:]).tolist() == y[4:].tolist()
    assert len(model.config.descriptor["revision"]) == 40
