"""Convolutions as models write them are raised, through each real front end."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from functions import call, run_tool
from iree_support import call_in_iree
from support import noise
from torch_mlir import fx
from transformers_support import create_model

import ccv

pytestmark = pytest.mark.slow

B, C, K = 3, 24, 4
IN_TORCH, IN_JAX = {}, {}


def add(table, length, width):
    """A function takes tokens of [B, length, C], a state of [B, C, width], weights of
    [C, K] and a bias. It gives its output, and perhaps a new state."""
    return lambda function: table.update({function.__name__: (function, length, width)})


def conv1d(samples, weight, bias=None, **options):
    return F.conv1d(samples, weight[:, None], bias, groups=C, **options)


@add(IN_TORCH, 9, 1)
def padded_by_the_op(x, _, weight, bias):
    return [F.silu(conv1d(x.mT, weight, bias, padding=K - 1)[..., : x.shape[1]]).mT]


@add(IN_TORCH, 9, 1)
def chomped(x, _, weight, bias):
    y = conv1d(x.mT, weight, bias, padding=2 * (K - 1), dilation=2)
    return [F.gelu(y[..., : -2 * (K - 1)])]


@add(IN_TORCH, 9, 1)
def padded_first(x, _, weight, bias):
    samples = F.pad(x.mT, (K - 1, 0))
    y = conv1d(samples, weight) + bias[:, None]
    return [y * torch.sigmoid(y), samples[..., 1 - K :]]


@add(IN_TORCH, 9, 1)
def as_an_image(x, _, weight, bias):
    image = F.pad(x, (0, 0, K - 1, 0)).mT[:, :, None]
    return [F.conv2d(image, weight[:, None, None], bias, groups=C)[:, :, 0]]


@add(IN_TORCH, 9, K - 1)
def with_a_state(x, state, weight, bias):
    samples = torch.cat([state, x.mT], -1)
    return [F.silu(conv1d(samples, weight, bias)).mT, samples[..., 1 - K :].clone()]


@add(IN_TORCH, 2, K + 2)
def with_a_wide_state(x, state, weight, bias):
    samples = torch.cat([state, x.mT], -1)
    y = conv1d(samples, weight, bias)[..., -x.shape[1] :]
    return [F.silu(y), samples[..., -state.shape[-1] :]]


@add(IN_TORCH, 9, K - 1)
def as_shifts(x, state, weight, bias):
    samples, length = torch.cat([state.mT, x], 1), x.shape[1]
    y = sum(samples[:, k : k + length] * weight[:, k] for k in range(K))
    return [F.silu(y + bias), samples[:, length:].mT]


@add(IN_TORCH, 9, K - 1)
def as_windows(x, state, weight, bias):
    windows = torch.cat([state, x.mT], -1).unfold(-1, K, 1)
    return [(windows * weight[:, None]).sum(-1) + bias[:, None]]


@add(IN_TORCH, 9, K - 1)
def as_stacked_shifts(x, state, weight, bias):
    samples = torch.cat([state.mT, x], 1)
    windows = torch.stack([samples[:, k : k + x.shape[1]] for k in range(K)], -1)
    return [(windows * weight).sum(-1) + bias]


@add(IN_TORCH, 1, K)
def one_token_by_rolling(x, state, weight, bias):
    state = state.roll(-1, -1)
    state[:, :, -1] = x[:, 0]
    return [F.silu((state * weight).sum(-1) + bias), state]


@add(IN_TORCH, 1, K)
def one_token_by_joining(x, state, weight, bias):
    state = torch.cat([state[..., 1:], x.mT], -1)
    return [F.silu(torch.sum(state * weight, -1) + bias)[:, None], state]


@add(IN_TORCH, 1, K - 1)
def one_token_by_einsum(x, state, weight, bias):
    window = torch.cat([state, x.mT], -1)
    return [torch.einsum("bck,ck->bc", window, weight) + bias, window[..., 1:]]


@add(IN_JAX, 9, 1)
def channels_first(x, _, weight, bias):
    y = jax.lax.conv_general_dilated(
        x.mT, weight[:, None], [1], [(2 * (K - 1), 0)], None, [2], None, C
    )
    return [jax.nn.silu(y + bias[:, None])]


@add(IN_JAX, 9, K - 1)
def channels_last(x, state, weight, bias):
    samples = jnp.concatenate([state.mT, x], 1)
    y = jax.lax.conv_general_dilated(
        samples, weight.T[:, None], [1], "VALID", None, None, ("NWC", "WIO", "NWC"), C
    )
    return [jax.nn.silu(y + bias), samples[:, 1 - K :].mT]


@add(IN_JAX, 9, 1)
def each_shift_padded(x, _, weight, bias):
    shifts = [jnp.pad(x, [(0, 0), (k, 0), (0, 0)])[:, : x.shape[1]] for k in range(K)]
    return [bias + sum(s * weight[:, K - 1 - k] for k, s in enumerate(shifts))]


@add(IN_JAX, 9, K - 1)
def stacked_shifts(x, state, weight, bias):
    samples = jnp.concatenate([state.mT, x], 1)
    windows = jnp.stack([samples[:, k : k + x.shape[1]] for k in range(K)])
    return [(windows * weight.T[:, None, None]).sum(0) + bias]


@add(IN_JAX, 1, K)
def one_token_by_update(x, state, weight, bias):
    state = jax.lax.dynamic_update_slice(jnp.roll(state, -1, -1), x.mT, (0, 0, K - 1))
    return [jax.nn.silu((state * weight).sum(-1) + bias), state]


class Layer(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function
        self.weight = torch.nn.Parameter(torch.from_numpy(noise(C, K)))
        self.bias = torch.nn.Parameter(torch.from_numpy(noise(C)))

    def forward(self, x, state):
        return tuple(self.function(x, state, self.weight, self.bias))


def through_onnx(layer, tensors, shapes, folder):
    path = folder / "layer.onnx"
    torch.onnx.export(layer, tensors, path, dynamic_shapes=shapes, external_data=False)
    text, _ = run_tool("iree-import-onnx", path)
    steps = "torch-onnx-to-torch-backend-pipeline, "
    steps += "torch-backend-to-linalg-on-tensors-backend-pipeline"
    flag = f"--pass-pipeline=builtin.module({steps})"
    return run_tool("torch-mlir-opt", flag, text=text)[0]


def assert_runs(folder, source, arrays, expected):
    found = call(folder, source, arrays, len(expected))
    for one, other in zip(found, expected, strict=True):
        np.testing.assert_allclose(one, other, 1e-5, 1e-5, strict=True)


def check(folder, source, arrays, expected):
    text, remarks = run_tool("ccv-opt", "--convert-linalg-to-ccv", text=source)
    assert not remarks
    assert len(re.findall(r"= ccv\.\w+_causal_conv", text)) == 1
    assert not re.search(r"depthwise|reduc|matmul|\.pad", text)
    assert len(expected) == 1 or re.search(
        r"return .*, %(final_state|state_pool)", text
    )
    assert_runs(folder, source, arrays, expected)


# ONNX writes these two with tables of indices, which are not raised.
CASES = [
    (name, route)
    for name in IN_TORCH
    for route in ["static", "dynamic", "onnx"]
    if route != "onnx" or name not in ["as_windows", "one_token_by_rolling"]
]


@pytest.mark.parametrize(("name", "route"), CASES)
@torch.no_grad()
def test_from_pytorch(name, route, tmp_path):
    function, length, width = IN_TORCH[name]
    arrays = [noise(B, length, C), noise(B, C, width)]
    layer, tensors = Layer(function).eval(), tuple(map(torch.from_numpy, arrays))
    shapes, any_size = None, torch.export.Dim.AUTO
    if route == "dynamic":
        shapes = [{0: any_size, 1: any_size}, {0: any_size}]
    if route == "onnx":
        source = through_onnx(layer, tensors, shapes, tmp_path)
    else:
        options = {"output_type": "linalg-on-tensors", "dynamic_shapes": shapes}
        source = str(fx.export_and_import(layer, *tensors, **options))
    check(tmp_path, source, arrays, [result.numpy() for result in layer(*tensors)])


JAX_ROUTES = {
    "iree": ["iree-opt", "--iree-stablehlo-input-transformation-pipeline"],
    "stablehlo": ["torch-mlir-opt", "--stablehlo-legalize-to-linalg", "--canonicalize"],
}


@pytest.mark.parametrize("route", JAX_ROUTES)
@pytest.mark.parametrize("name", IN_JAX)
def test_from_jax(name, route, tmp_path):
    function, length, width = IN_JAX[name]
    arrays = [noise(B, length, C), noise(B, C, width), noise(C, K), noise(C)]
    traced = jax.jit(function, keep_unused=True)
    source, _ = run_tool(*JAX_ROUTES[route], text=traced.lower(*arrays).as_text())
    check(tmp_path, source, arrays, list(map(np.asarray, traced(*arrays))))


def assign(state, place, x):
    state = state.clone()
    state[:, :, place] = x[:, 0]
    return state


def take_window(window, weight):
    return [(window * weight).sum(-1), window]


def add_shifts(x, state, weight, shifts):
    samples = F.pad(torch.cat([state.mT, x], 1), (0, 0, 0, K))
    return [sum(samples[:, s : s + 9] * weight[:, k] for k, s in enumerate(shifts))]


def with_more_results(x, state, weight, bias):
    samples = torch.cat([state, x.mT], -1)
    sums = conv1d(samples, weight, bias, padding=K - 1)
    return [F.silu(sums)[..., K : K + 9], sums[..., 2:], samples, samples[..., -K:]]


def twice(x, state, weight, bias):
    y, first = IN_TORCH["with_a_wide_state"][0](x, state, weight, bias)
    z, second = IN_TORCH["with_a_wide_state"][0](y.mT + x, first, weight.flip(-1), bias)
    return [z * y, first, second]


# Each has its length. A state has K samples.
ODD = {
    "newest first": (1, lambda x, s, w, b: take_window(assign(s.roll(1, -1), 0, x), w)),
    "not rolled": (1, lambda x, s, w, b: take_window(assign(s, -1, x), w)),
    "rolled back": (1, lambda x, s, w, b: take_window(assign(s.roll(1, -1), -1, x), w)),
    "in the middle": (1, lambda x, s, w, b: take_window(assign(s, 1, x), w)),
    "uneven": (9, lambda x, s, w, b: add_shifts(x, s, w, [0, 2, 3, 4])),
    "ahead": (9, lambda x, s, w, b: add_shifts(x, s, w, [2, 3, 4, 5])),
    "behind": (9, lambda x, s, w, b: add_shifts(x, s, w, [0, 1, 2, 3])),
    "repeated": (9, lambda x, s, w, b: add_shifts(x, s, w, [4, 3, 3, 2])),
    "mirrored": (9, lambda x, s, w, b: [conv1d(F.pad(x.mT, (3, 0), "reflect"), w)]),
    "state last": (9, lambda x, s, w, b: [conv1d(torch.cat([x.mT, s], -1), w)]),
    "more results": (9, with_more_results),
    "twice": (9, twice),
}


@pytest.mark.parametrize("name", ODD)
@torch.no_grad()
def test_an_odd_function_keeps_its_results(name, tmp_path):
    length, function = ODD[name]
    arrays = [noise(B, length, C), noise(B, C, K)]
    layer, tensors = Layer(function), tuple(map(torch.from_numpy, arrays))
    source = str(fx.export_and_import(layer, *tensors, output_type="linalg-on-tensors"))
    assert_runs(
        tmp_path, source, arrays, [result.numpy() for result in layer(*tensors)]
    )


def call_varlen(x, state, weight, bias):
    x, offsets = x.flatten(0, 1), torch.tensor([0, 2, 2, 27], dtype=torch.int32)
    return ccv.varlen_causal_conv(
        x, weight[:, None], offsets, bias, state, activation="silu", output_gate=x + 1
    )[:2]


def call_compat(x, _, weight, bias):
    return [ccv.compat.causal_conv1d_fn(x.mT, weight, bias, activation="silu")]


@pytest.mark.parametrize(
    ("function", "is_dynamic"),
    [(call_varlen, False), (call_compat, False), (call_compat, True)],
)
@torch.no_grad()
def test_a_call_of_ccv_is_imported(function, is_dynamic, tmp_path):
    arrays = [noise(B, 9, C), noise(B, C, K - 1)]
    layer, tensors = Layer(function), tuple(map(torch.from_numpy, arrays))
    shapes = (
        [dict.fromkeys([0, 1], torch.export.Dim.AUTO), None] if is_dynamic else None
    )
    module = fx.export_and_import(layer, *tensors, dynamic_shapes=shapes)
    source = module.operation.get_asm(print_generic_op_form=True)
    expected = [result.numpy() for result in layer(*tensors)]
    found = call_in_iree(tmp_path, source, "main", arrays, expected)
    for one, other in zip(found, expected, strict=True):
        np.testing.assert_array_equal(one, other)


class Logits(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, tokens):
        return self.model(tokens, use_cache=False).logits


@pytest.mark.parametrize(
    ("name", "count"), [("lfm2", 1), ("mamba2", 2), ("qwen3_5", 1)]
)
@torch.no_grad()
def test_a_whole_model_runs_in_iree(name, count, tmp_path):
    model, tokens = Logits(create_model(name)), torch.randint(97, (1, 8))
    module = fx.export_and_import(
        model,
        tokens,
        output_type="linalg-on-tensors",
        experimental_support_mutation=True,
    )
    source = module.operation.get_asm(print_generic_op_form=True)
    raised, remarks = run_tool("ccv-opt", "--convert-linalg-to-ccv", text=source)
    assert (raised.count("= ccv."), remarks) == (count, "")
    expected = model(tokens).numpy()
    (found,) = call_in_iree(tmp_path, source, "main", [tokens.numpy()], [expected])
    np.testing.assert_allclose(found, expected, atol=2e-4)
