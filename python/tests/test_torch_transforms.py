"""Whatever watches or rewrites PyTorch's ops sees ccv's too."""

import io

import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.overrides import TorchFunctionMode
from torch.testing import assert_close
from torch.testing._internal.two_tensor import TwoTensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import FlopCounterMode
from torch_support import assert_identical, expect, integers, tensors

import ccv
import ccv.torch
from ccv.compat import causal_conv1d_fn, causal_conv1d_update

pytestmark = pytest.mark.filterwarnings(
    "ignore::torch.jit.TracerWarning", "ignore:.*(torch.jit|TorchScript)"
)


class Layer(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("weight", torch.randn(8, 4))

    def forward(self, x):
        return causal_conv1d_fn(x, self.weight, activation="silu")


class Step(Layer):
    def forward(self, x, pool):
        return causal_conv1d_update(x, pool, self.weight)


def trace(module, *example):
    # PyTorch 2.16 no longer has this under its public name.
    return torch.jit._trace.trace(module, example, check_trace=False)


def export(module, *example, strict=False):
    length = {2: torch.export.Dim("length", min=2)}
    shapes = [length, *[None] * (len(example) - 1)]
    program = torch.export.export(module, example, dynamic_shapes=shapes, strict=strict)
    return program.run_decompositions().module()


def export_strictly(module, *example):
    return export(module, *example, strict=True)


def trace_with_fx(module, *example):
    return make_fx(module, tracing_mode="symbolic", _allow_non_fake_inputs=True)(
        *example
    )


recorders = pytest.mark.parametrize(
    "record", [trace, export, export_strictly, trace_with_fx]
)


@recorders
@pytest.mark.slow
def test_a_recording_follows_new_inputs(record):
    layer = Layer()
    recorded = record(layer, torch.randn(2, 8, 40))
    for length in (40, 5, 70):
        x = torch.randn(2, 8, length)
        assert_identical(recorded(x), layer(x))


@recorders
def test_a_recording_updates_a_new_pool(record):
    step = Step()
    recorded = record(step, torch.randn(2, 8, 6), torch.randn(2, 8, 3))
    x, pool = torch.randn(2, 8, 9), torch.randn(2, 8, 3)
    expected = step(x, pool.clone())
    assert_identical((recorded(x, pool), pool), (expected, x[..., -3:]))


@pytest.mark.parametrize("has_states", [False, True])
@pytest.mark.parametrize("is_trained", [False, True])
@pytest.mark.parametrize("rows", [1, 2])
@pytest.mark.slow
def test_a_packed_call_exports_for_any_length(rows, is_trained, has_states):
    class Packed(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.randn(8, 4), is_trained)

        def forward(self, x, seq_idx):
            state = x.new_ones(rows, 8, 3) if has_states else None
            return causal_conv1d_fn(x.mT, self.weight, None, seq_idx, state, has_states)

    def draw(length):
        return torch.randn(rows, length, 8), torch.randint(-1, 2, (rows, length))

    layer, shapes = Packed(), [{1: torch.export.Dim("length", max=4096)}] * 2
    exported = torch.export.export(layer, draw(9), dynamic_shapes=shapes).module()
    for inputs in map(draw, (1, 2, 3, 50)):
        assert_identical(exported(*inputs), layer(*inputs))


def test_flops_are_counted_as_a_convolutions():
    x, weight = torch.randn(2, 8, 5), torch.randn(8, 4, requires_grad=True)
    with FlopCounterMode(display=False) as counter:
        causal_conv1d_fn(x, weight).sum().backward()
    assert counter.get_total_flops() == 2 * (2 * x.numel() * 4)


@pytest.mark.parametrize("module", [Layer, Step])
def test_the_older_onnx_exporter_refuses_and_writes_nothing(module):
    example = (torch.randn(2, 8, 40), torch.randn(2, 8, 3))[: 1 + (module is Step)]
    file = io.BytesIO()
    with pytest.raises(RuntimeError, match="ccv::|ONNX cannot express"):
        torch.onnx.export(module(), example, file, dynamo=False)
    assert not file.getvalue()


@pytest.mark.parametrize("position", [0, 1, 3, 4])
def test_vmap_over_any_operand(position):
    call = tensors()
    batch = torch.stack([call[position], 2 * call[position], -call[position]], dim=1)

    def replace(operand):
        return [*call[:position], operand, *call[position + 1 :]]

    def convolve(operand):
        return ccv.varlen_causal_conv(*replace(operand))[:2]

    outputs, states = torch.func.vmap(convolve, in_dims=1)(batch)
    for index, operand in enumerate(batch.unbind(1)):
        assert_close((outputs[index], states[index]), expect(*replace(operand)))


def speculate(x, pool):
    _, weight, offsets, bias, _ = tensors()
    slots, counts = integers(2, -1, 0, 1), integers(2, 2, 1, 2)
    y, drafts = ccv.pooled_causal_conv(
        x, weight, offsets, bias, pool, slots, counts, state_update_capacity=2
    )
    ccv.commit_state(pool, slots, drafts, counts)
    return y


def test_vmap_updates_a_pool_for_each_element():
    x, pools = torch.randn(2, 76, 37), torch.randn(2, 3, 37, 3)
    apart = pools.clone()
    expected = torch.stack(list(map(speculate, x, apart)))
    assert_identical((torch.func.vmap(speculate)(x, pools), pools), (expected, apart))
    with pytest.raises(ValueError, match="a pool for each element"):
        torch.func.vmap(speculate, in_dims=(0, None))(x, pools[0])


def test_functionalize_keeps_every_write():
    x, weight, offsets, bias, _ = tensors()

    def step(pools):
        y = speculate(x, pools[1])
        state = pools[0]
        ccv.varlen_causal_conv(y, weight, offsets, bias, state, final_state=state)
        return y

    pools = torch.randn(2, 4, 37, 3)
    eager = pools.clone()
    assert_identical(
        (torch.func.functionalize(step)(pools), pools), (step(eager), eager)
    )


def test_fake_tensors_give_shapes_and_compile_nothing():
    before = ccv.cache_info()
    with FakeTensorMode():
        x, weight = torch.empty(9, 6, dtype=torch.half), torch.empty(6, 11).half()
        results = ccv.varlen_causal_conv(x, weight, [0, 4, 9], None, None, dilation=2)
    assert [result.shape for result in results] == [(9, 6), (2, 6, 20), (2, 0, 6)]
    assert ccv.cache_info() == before


@pytest.mark.parametrize("position", [0, 1])
def test_a_subclass_keeps_its_type(position):
    class Tagged(torch.Tensor):
        pass

    call = tensors()
    expected = expect(*call)[0]
    call[position] = call[position].as_subclass(Tagged)
    output = ccv.varlen_causal_conv(*call)[0]
    assert type(output) is Tagged
    assert_close(output.as_subclass(torch.Tensor), expected)


def test_a_subclass_with_no_memory_of_its_own():
    x, weight, *others = tensors()
    output = ccv.varlen_causal_conv(x, TwoTensor(weight, -weight), *others)[0]
    assert_close(output.a, expect(x, weight, *others)[0])
    assert_close(output.b, expect(x, -weight, *others)[0])


@pytest.mark.parametrize("mode", [TorchDispatchMode, TorchFunctionMode])
def test_a_mode_sees_the_op(mode):
    seen = []

    def record(self, op, types, args=(), kwargs=None):
        seen.append(op)
        return op(*args, **(kwargs or {}))

    hook = "__torch_dispatch__" if mode is TorchDispatchMode else "__torch_function__"
    call = tensors()
    with type("Recorder", (mode,), {hook: record})():
        results = ccv.varlen_causal_conv(*call)
    assert seen.count(torch.ops.ccv.varlen_causal_conv.default) == 1
    assert_close(results[:2], expect(*call))


def test_a_numpy_call_under_a_tracer_refuses_a_tensor():
    x, weight, offsets, bias, state = (tensor.numpy() for tensor in tensors())

    def convolve(weight):
        return torch.from_numpy(
            ccv.varlen_causal_conv(x, weight, offsets, bias, state)[0]
        )

    with pytest.raises(TypeError, match="weight: .* transforms"):
        trace(convolve, torch.from_numpy(weight))
