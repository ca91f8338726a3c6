"""torch.onnx.export writes ONNX Runtime's op, and the result runs there."""

import contextlib

import pytest
import torch
from onnx_models import OP, VERSION, load, make_options
from support import dynamic_operands
from torch.testing import assert_close
from torch_support import integers, tensors

import ccv
from ccv.compat import causal_conv1d_fn, causal_conv1d_update

pytestmark = pytest.mark.slow
pytest.importorskip("onnxscript", reason="the exporter needs it")


class Call(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function
        self.eval()

    def forward(self, *inputs):
        return self.function(*inputs)


def export(module, *inputs, **options):
    model = torch.onnx.export(module, inputs, verbose=False, **options).model_proto
    assert [node.op_type for node in model.graph.node].count(OP) == 1
    return model


def assert_runs_alike(model, module, *inputs, with_ccv=True):
    session = load(model, make_options(with_ccv))
    ports = zip(session.get_inputs(), inputs, strict=True)
    found = session.run(None, {port.name: x.numpy() for port, x in ports})
    assert_close(list(map(torch.from_numpy, found)), list(module(*inputs)))


def test_every_attribute_and_gate():
    def convolve(x, weight, offsets, bias, state, counts):
        return ccv.varlen_causal_conv(
            x, weight, offsets, bias, state, counts, activation="silu", dilation=2,
            state_update_capacity=2, input_gate=x.cos(), output_gate=-x, residual=x * 2,
        )  # fmt: skip

    inputs = [*tensors(dilation=2), integers(2, 1, 7, -1)]
    assert_runs_alike(export(Call(convolve), *inputs), Call(convolve), *inputs)


def test_f32_weights_with_half_data():
    def convolve(x, weight):
        return ccv.varlen_causal_conv(x, weight, [0, 2, 7], None, None)[:2]

    inputs = torch.randn(7, 8).half(), torch.randn(8, 4)
    assert_runs_alike(export(Call(convolve), *inputs), Call(convolve), *inputs)


@pytest.mark.skipif(VERSION < (1, 32), reason="its schema has no dynamic mode")
def test_the_dynamic_mode():
    def convolve(x, weight, offsets, state, deltas, mask):
        return ccv.varlen_causal_conv(
            x, weight, offsets, None, state,
            kernel_delta=deltas, previous_mask=mask, group_size=4, delta_offset=1,
        )[:2]  # fmt: skip

    arrays = [a for a in dynamic_operands().values() if hasattr(a, "shape")]
    inputs = list(map(torch.from_numpy, arrays))
    assert_runs_alike(export(Call(convolve), *inputs), Call(convolve), *inputs)


class Layer(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = torch.nn.Conv1d(8, 8, 4, groups=8)
        self.eval()

    def forward(self, x):
        results = causal_conv1d_fn(
            x, self.conv.weight, self.conv.bias, return_final_states=True
        )
        return [result.detach() for result in results]


@pytest.mark.parametrize(
    "mode", [contextlib.nullcontext, torch.no_grad, torch.inference_mode]
)
def test_a_layer_takes_any_batch_and_length(mode):
    layer, x = Layer(), torch.randn(2, 8, 9)
    with mode():
        model = export(layer, x, dynamic_shapes=[{0: "batch", 2: "length"}])
    for shape in [(3, 8, 40), (1, 8, 1)]:
        for with_ccv in {True, VERSION < (1, 32)}:
            assert_runs_alike(model, layer, torch.randn(shape), with_ccv=with_ccv)


def test_a_program_that_was_exported_before():
    layer, x = Layer(), torch.randn(2, 8, 9)
    assert_runs_alike(export(torch.export.export(layer, (x,))), layer, x)


def test_a_pool_is_refused():
    inputs = torch.randn(2, 8), torch.randn(2, 8, 3), torch.randn(8, 4)
    with pytest.raises(torch.onnx.OnnxExporterError, match="pooled_causal_conv"):
        export(Call(causal_conv1d_update), *inputs)
