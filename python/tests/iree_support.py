"""Runs a function in the real IREE, with ccv's kernels in it."""

import numpy as np
from functions import TYPE_NAMES, run_tool

PASSES = ["--convert-onnx-to-ccv", "--convert-linalg-to-ccv", "--convert-ccv-to-iree"]


def compile_for_iree(folder, source, *flags):
    """Returns what ccv-opt gave IREE."""
    text, _ = run_tool("ccv-opt", *PASSES, text=source)
    assert '"flow.dispatch"' in text and "= ccv." not in text
    run_tool("iree-compile", "-", *flags, "-o", folder / "f.vmfb", text=text)
    return text


def spell(folder, index, array):
    """IREE reads no bf16 from an .npy file."""
    if not isinstance(array, np.ndarray):
        return str(int(array))
    path = folder / f"in{index}.bin"
    path.write_bytes(array.tobytes())
    name = "i1" if array.dtype == bool else f"i{8 * array.itemsize}"
    name = (TYPE_NAMES | {np.float64: "f64"}).get(array.dtype.type, name)
    return "x".join(map(str, [*array.shape, name])) + f"=@{path}" * bool(array.size)


def run_in_iree(folder, function, arrays, like, *flags):
    """The results have the shapes and types of `like`."""
    outputs = [folder / f"out{index}.bin" for index in range(len(like))]
    run_tool(
        "iree-run-module",
        f"--module={folder}/f.vmfb",
        f"--function={function}",
        *(f"--input={spell(folder, *each)}" for each in enumerate(arrays)),
        *(f"--output=@{path}" for path in outputs),
        *flags,
    )
    return [
        np.fromfile(path, array.dtype).reshape(array.shape)
        for path, array in zip(outputs, like, strict=True)
    ]


def call_in_iree(folder, source, function, arrays, like):
    compile_for_iree(folder, source)
    return run_in_iree(folder, function, arrays, like)
