"""OpenVINO's CPU plugin, on a model of one group convolution."""

import functools

import openvino
import openvino.opset13 as ops
import torch

from benchmark.contenders import Field
from benchmark.libraries._images import Call, Image, arrange, combine
from benchmark.workloads import Workload

VERSION = openvino.__version__

_core = openvino.Core()


def _build_model(image: Image) -> openvino.Model:
    """The plugin folds both transposes away, and convolves with the channels last."""
    pixels = ops.parameter(list(image.pixels.shape), openvino.Type.f32)
    weights = image.kernel.permute(2, 0, 1)[:, None, None].contiguous().numpy()
    output = ops.group_convolution(
        ops.transpose(pixels, [0, 3, 1, 2]), ops.constant(weights),
        strides=[1, 1], pads_begin=[0, 0], pads_end=[0, 0], dilations=image.dilations,
    )  # fmt: skip
    if image.has_silu:
        output = ops.swish(output)
    return openvino.Model([ops.transpose(output, [0, 2, 3, 1])], [pixels])


def _find_kernel(compiled: openvino.CompiledModel) -> str:
    """Makes sure that one generated depthwise kernel does all the arithmetic."""
    nodes = [node.get_rt_info() for node in compiled.get_runtime_model().get_ops()]
    idle = ("Input", "Const", "Output", "Reorder", "Reshape")
    kernels: list[str] = [
        node["primitiveType"].astype(str)
        for node in nodes
        if node["layerType"].astype(str) not in idle
    ]
    if len(kernels) != 1 or "_dw" not in kernels[0]:
        raise RuntimeError(f"OpenVINO runs {kernels}, and would be an unfair peer")
    return kernels[0]


def _prepare(image: Image, threads: int) -> tuple[str, Call]:
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
        # Some CPUs default to bf16, which would round the operands.
        "INFERENCE_PRECISION_HINT": "f32",
        # The other contenders run on this thread too.
        "ENABLE_CPU_PINNING": False,
    }
    compiled = _core.compile_model(_build_model(image), "CPU", settings)
    request = compiled.create_infer_request()
    request.get_input_tensor().data[:] = image.pixels.numpy()
    return _find_kernel(compiled), (
        functools.partial(request.infer, share_outputs=True),
        lambda: torch.from_numpy(request.get_output_tensor().data),
    )


def create(work: Workload, threads: int) -> Field:
    for form, images in arrange(work, torch.float32):
        kernels, calls = zip(
            *(_prepare(image, threads) for image in images), strict=True
        )
        yield f"OpenVINO: {kernels[0]}, {form}", combine(images, list(calls))
