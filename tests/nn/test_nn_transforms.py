"""The layers under `torch.func` and `torch.export`, and as ordinary modules with buffers and weights."""

import copy
import io

import pytest
import torch
from torch.func import functional_call, grad, hessian
from torch.testing import assert_close

from riemcl import nn

NETS = {
    "spdnet": lambda: [nn.Covariance(), nn.BiMap(5, 3), nn.ReEig(0.5), nn.LogEig(vectorize=True)],
    "low_rank": lambda: [nn.Covariance(low_rank=True), nn.BiMap(5, 4), nn.ReEig(0.5), nn.LogEig()],
    "lcm": lambda: [nn.Covariance(), nn.BiMap(5, 3), nn.BatchNorm(3), nn.SPDMLR(3, 2, "lcm")],
    "aim": lambda: [nn.Covariance(), nn.BiMap(5, 3), nn.SPDMLR(3, 2, "aim")],
}


def built(name):
    torch.manual_seed(0)
    net = torch.nn.Sequential(*NETS[name]()).double().eval()
    for parameter in net.parameters():
        torch.nn.init.normal_(parameter, std=0.2)
    return net, torch.randn(3, 5, 4 if name == "low_rank" else 12, dtype=torch.float64)


def gradients(net, x):
    x = x.clone().requires_grad_()
    return torch.autograd.grad(net(x).square().sum(), [x, *net.parameters()])


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("name", NETS)
def test_vmap_of_grad_gives_each_sample_its_ordinary_gradient(name):
    net, x = built(name)

    def loss(one, parameters):
        return functional_call(net, parameters, (one[None],)).square().sum()

    assert_close(torch.vmap(net)(x[:, None])[:, 0], net(x))
    of_x, of_parameters = torch.vmap(grad(loss, (0, 1)), (0, None))(x, dict(net.named_parameters()))
    for row in range(len(x)):
        ours = [of_x[row][None], *(one[row] for one in of_parameters.values())]
        assert_close(ours, list(gradients(net, x[row][None])))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["spdnet", "lcm"])
def test_an_exported_program_has_the_values_and_gradients_for_any_batch(name):
    net, x = built(name)
    program = torch.export.export(net, (x,), dynamic_shapes=({0: torch.export.Dim("batch")},))
    other = torch.cat([x, 2 * x])
    assert_close(program.module()(other), net(other))
    assert_close(gradients(program.module(), other), gradients(net, other))


def test_derivatives_under_func_are_right_at_repeated_eigenvalues():
    def loss(factor):
        return (nn.LogEig()(factor @ factor.mT) + 1).square().sum()

    identity = torch.eye(3, dtype=torch.float64)
    expected = torch.autograd.functional.hessian(loss, identity)
    assert_close(hessian(loss)(identity), expected)
    assert_close(torch.func.jacrev(grad(loss))(identity), expected)


def test_the_losses_work_under_vmap():
    torch.manual_seed(0)
    X, labels = nn.Covariance()(torch.randn(2, 4, 3, 9)), torch.tensor([[0, 0, 1, -1]] * 2)
    expected = torch.stack([nn.RML()(*pair) for pair in zip(X, labels, strict=True)])
    assert_close(torch.vmap(nn.RML())(X, labels), expected)


def matrices():
    torch.manual_seed(0)
    return nn.Covariance()(torch.randn(6, 4, 20))


def test_batch_norm_moves_its_mean_in_place():
    layer, X = nn.BatchNorm(4).share_memory(), matrices()
    held = layer.state_dict()
    with torch.inference_mode():
        layer(X)
    assert held["mean"].equal(layer.mean) and not layer.mean.equal(torch.eye(4))
    assert layer.mean.is_shared()
    layer.load_state_dict(copy.deepcopy(held))

    buffers = {"mean": torch.eye(4)}
    functional_call(nn.BatchNorm(4), buffers, (X,))
    assert_close(buffers["mean"], layer.mean)

    under_grad = nn.BatchNorm(4)
    grad(lambda X: under_grad(X).sum())(X)
    assert_close(under_grad.mean, layer.mean)


def test_a_later_batch_leaves_an_earlier_backward_pass_alone():
    layer, X = nn.BatchNorm(4, "lcm", dtype=torch.float64), matrices().double().requires_grad_()
    (expected,) = torch.autograd.grad(layer(X[:1]).sum(), X)
    loss = layer(X[:1]).sum()
    layer(X)
    assert_close(torch.autograd.grad(loss, X)[0], expected)


@pytest.mark.parametrize(
    "write",
    [
        lambda layer, W: setattr(layer, "weight", torch.nn.Parameter(W)),
        lambda layer, W: setattr(layer.weight, "data", W),
        lambda layer, W: layer.weight.data.copy_(W),
        lambda layer, W: torch.nn.init.eye_(layer.weight),
    ],
)
def test_a_bimap_starts_from_a_weight_however_it_is_written(write):
    layer, X = nn.BiMap(4, 2), matrices()
    write(layer, torch.eye(4, 2))
    assert_close(layer(X), X[:, :2, :2])
    assert list(layer.state_dict()) == ["offset", "start"]


def test_reading_a_bimaps_weight_changes_nothing():
    layer = nn.BiMap(4, 2)
    torch.nn.init.normal_(layer.offset)
    before, file = layer.offset.clone(), io.BytesIO()
    layer.weight.T.sum().backward()
    torch.save(layer.weight.detach(), file)
    file.seek(0)
    assert_close(torch.load(file), layer.weight.detach().clone())
    assert layer.offset.equal(before) and layer.offset.grad.abs().sum() > 0
