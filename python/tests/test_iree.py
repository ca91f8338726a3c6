"""From a model through ccv to the real IREE, beside the model's own results."""

import os
import re
import shutil
import subprocess

import numpy as np
import onnx
import pytest
from dense_nodes import OP, draw, formula
from functions import TOOLS, run_tool
from onnx_models import declare, load, make_one_node, make_options
from support import ROOT, assert_matches, noise

pytestmark = pytest.mark.slow

FOR_THIS_CPU = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
]
GATHER = "--convert-ccv-to-linalg=form=gather"
KERNEL = "--convert-ccv-to-iree"
each_lowering = pytest.mark.parametrize(
    "lowering", [KERNEL, GATHER], ids=["kernel", "gather"]
)


def run_module(folder, function, arrays, count):
    flags = [f"--module={folder}/{function}.vmfb", f"--function={function}"]
    for index, array in enumerate(arrays):
        np.save(folder / f"in{index}.npy", array)
        flags.append(f"--input=@{folder}/in{index}.npy")
    outputs = [folder / f"out{index}.npy" for index in range(count)]
    run_tool("iree-run-module", *flags, *(f"--output=@{path}" for path in outputs))
    return list(map(np.load, outputs))


def compile_module(folder, function, source, lowering):
    lowered, errors = run_tool(
        "ccv-opt", "--convert-onnx-to-ccv", lowering, text=source
    )
    assert not errors
    output = folder / f"{function}.vmfb"
    run_tool("iree-compile", "-", *FOR_THIS_CPU, "-o", output, text=lowered)


def run_commands(folder, page, script, *changes, **variables):
    """Runs those of the page that start with `script`."""
    shutil.copy(ROOT / "docs/examples" / script, folder)
    text = (ROOT / "docs" / page).read_text()
    (commands,) = re.findall(f"```sh\n(python {script}.*?)```", text, re.S)
    for old, new in changes:
        commands = commands.replace(old, new)
    variables["PATH"] = f"{TOOLS}:{os.environ['PATH']}"
    subprocess.run(
        ["bash", "-ec", commands], cwd=folder, env=os.environ | variables, check=True
    )


def assert_agrees(model, feeds, output, state):
    y, final = load(model, make_options(with_ccv=False)).run(None, feeds)
    # In f16 each side rounds after the activation, and again after any gate.
    bound = 2**-9 if y.dtype == np.float16 else 1e-5
    np.testing.assert_allclose(output, y, bound, 1e-5, strict=True)
    np.testing.assert_array_equal(state, final, strict=True)


@pytest.mark.parametrize("page", ["exports.md", "iree.md"])
def test_the_documented_layer_of_pytorch(page, tmp_path):
    run_commands(tmp_path, page, "export_layer.py")
    assert (
        page != "iree.md" or "flow.dispatch" in (tmp_path / "with_ccv.mlir").read_text()
    )
    found, expected = (np.load(tmp_path / f"{name}.npy") for name in ["y", "expected"])
    np.testing.assert_allclose(found, expected, 1e-5, 1e-5, strict=True)


@each_lowering
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_the_documented_onnx_model(dtype, lowering, tmp_path):
    flags = " ".join(["iree-compile", *FOR_THIS_CPU])
    changes = [(KERNEL, GATHER), ("iree-compile", flags)] if lowering == GATHER else []
    run_commands(tmp_path, "iree.md", "gated_model.py", *changes, DTYPE=dtype)

    def read(*names):
        return [np.load(tmp_path / f"{name}.npy") for name in names]

    model = onnx.load(tmp_path / "gated.onnx")
    names = ["x", "gate", "offsets", "state"]
    assert_agrees(
        model, dict(zip(names, read(*names), strict=True)), *read("y", "final")
    )

    # The same module takes any N and B.
    for lengths in [[1], [1] * 7, [70, 2]]:
        tokens = noise(2, sum(lengths), 24, dtype=dtype)
        offsets = np.cumsum([0, *lengths], dtype=np.int32)
        arrays = [*tokens, offsets, noise(len(lengths), 24, 2, dtype=dtype)]
        results = run_module(tmp_path, "gated", arrays, 2)
        assert_agrees(model, dict(zip(names, arrays, strict=True)), *results)


@each_lowering
@pytest.mark.parametrize(
    ("sizes", "length"), [((2, 9), 9), (("B", "L"), 9), (("B", "L"), 1)]
)
def test_the_dense_op(sizes, length, lowering, tmp_path):
    arrays = [noise(2, 5, length), noise(5, 1, 4), noise(5), noise(2, 5, 3)]
    model, feeds = make_one_node(arrays, op="CausalConvWithState", shaped=True)
    tokens, state = [sizes[0], 5, sizes[1]], [sizes[0], 5, 3]
    graph = model.graph
    for value, shape in zip(
        [graph.input[0], graph.input[3], *graph.output],
        [tokens, state] * 2,
        strict=True,
    ):
        value.CopyFrom(declare(value.name, np.float32, shape))
    onnx.save(model, tmp_path / "model.onnx")
    source, _ = run_tool("iree-import-onnx", tmp_path / "model.onnx")
    compile_module(tmp_path, "test", source, lowering)
    assert_agrees(model, feeds, *run_module(tmp_path, "test", arrays, 2))


@each_lowering
@pytest.mark.parametrize(
    "attributes",
    [
        {"state_window": 3},
        {"state_window": 3, "channels_last": 1},
        {
            "channels_last": 1,
            "input_channel_offset": 5,
            "input_channels": 37,
            "state_channels_last": 0,
            "state_length": 5,
            "state_update_capacity": 3,
        },
    ],
)
def test_the_dense_ops_newer_attributes(attributes, lowering, tmp_path):
    arrays = draw(attributes, 2, 2)
    expected = formula(arrays, attributes)
    names = ["y", "present", "update"][: len(expected)]
    model, _ = make_one_node(arrays, names, op=OP, shaped=True, **attributes)
    for value, result in zip(model.graph.output, expected, strict=True):
        value.CopyFrom(declare(value.name, np.float32, result.shape))
    onnx.save(model, tmp_path / "model.onnx")
    source, _ = run_tool("iree-import-onnx", tmp_path / "model.onnx")
    compile_module(tmp_path, "test", source, lowering)
    assert_matches(run_module(tmp_path, "test", arrays, len(names)), expected)
