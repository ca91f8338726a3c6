"""XNNPACK's depthwise convolution, as the delegate of LiteRT's interpreter."""

import dataclasses
import importlib.metadata
from collections.abc import Iterator
from typing import Any

import flatbuffers
import torch
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from torch import Tensor

from benchmark.contenders import Field
from benchmark.libraries._images import Call, Image, arrange, combine
from benchmark.workloads import Workload

VERSION = f"of LiteRT {importlib.metadata.version('ai-edge-litert')}"

# XNNPACK has depthwise kernels for up to 3, 4, 9 and 25 taps. A longer filter is
# several times slower than a sum of pieces with these lengths.
_PIECES = (9, 25)
# SiLU takes two more passes. Blocks of channels with this many bytes stay in a cache.
_BLOCK_BYTES = 1 << 18
_OPS = schema.BuiltinOperator


class _Model:
    """A LiteRT model of f32 tensors, which are known by their indices."""

    def __init__(self) -> None:
        self.graph = schema.SubGraphT(tensors=[], inputs=[], outputs=[], operators=[])
        # The format reserves the first buffer, for tensors without data.
        self.buffers = [schema.BufferT()]
        self.codes: list[int] = []
        self.feeds: dict[int, Tensor] = {}

    def add_tensor(self, shape: list[int], buffer: int = 0) -> int:
        self.graph.tensors.append(
            schema.TensorT(shape, schema.TensorType.FLOAT32, buffer)
        )
        return len(self.graph.tensors) - 1

    def add_constant(self, value: Tensor) -> int:
        self.buffers.append(schema.BufferT(value.flatten().view(torch.uint8).numpy()))
        return self.add_tensor(list(value.shape), len(self.buffers) - 1)

    def add_input(self, value: Tensor) -> int:
        index = self.add_tensor(list(value.shape))
        self.feeds[index] = value
        return index

    def add_op(
        self, code: int, inputs: list[int], shape: list[int], **options: Any
    ) -> int:
        if code not in self.codes:
            self.codes.append(code)
        output = self.add_tensor(shape)
        op = schema.OperatorT(self.codes.index(code), inputs, [output], **options)
        self.graph.operators.append(op)
        return output

    def serialize(self) -> bytes:
        self.graph.inputs = list(self.feeds)
        codes = [schema.OperatorCodeT(code, builtinCode=code) for code in self.codes]
        model = schema.ModelT(3, codes, [self.graph], buffers=self.buffers)
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), b"TFL3")
        return bytes(builder.Output())


def _add_convolution(model: _Model, image: Image) -> int:
    options = schema.DepthwiseConv2DOptionsT(
        schema.Padding.VALID, strideW=1, strideH=1, depthMultiplier=1,
        dilationHFactor=image.dilations[0], dilationWFactor=image.dilations[1],
    )  # fmt: skip
    operands = [
        model.add_input(image.pixels),
        model.add_constant(image.kernel[None].contiguous()),
        model.add_constant(torch.zeros(image.kernel.shape[2])),
    ]
    return model.add_op(
        _OPS.DEPTHWISE_CONV_2D, operands, image.output_shape,
        builtinOptionsType=schema.BuiltinOptions.DepthwiseConv2DOptions,
        builtinOptions=options,
    )  # fmt: skip


def _split_taps(image: Image, taps: int) -> Iterator[Image]:
    """Each piece gets the samples that it reads as an input of its own."""
    axis = image.time_axis
    for index, kernel in enumerate(image.kernel.split(taps, axis - 1)):
        span = image.output_shape[axis] + (kernel.shape[axis - 1] - 1) * image.dilation
        pixels = image.pixels.narrow(axis, index * taps * image.dilation, span)
        yield dataclasses.replace(image, pixels=pixels, kernel=kernel)


def _add_block(model: _Model, block: Image, taps: int) -> int:
    shape, pieces = block.output_shape, _split_taps(block, taps)
    sums = _add_convolution(model, next(pieces))
    for piece in pieces:
        sums = model.add_op(_OPS.ADD, [sums, _add_convolution(model, piece)], shape)
    if not block.has_silu:
        return sums
    return model.add_op(
        _OPS.MUL, [sums, model.add_op(_OPS.LOGISTIC, [sums], shape)], shape
    )


def _prepare(image: Image, taps: int, channels: int, threads: int) -> Call:
    """One convolution takes at most this many taps and channels."""
    model = _Model()
    blocks = (part.split(channels, -1) for part in (image.pixels, image.kernel))
    outputs = model.graph.outputs = [
        _add_block(
            model, dataclasses.replace(image, pixels=pixels, kernel=kernel), taps
        )
        for pixels, kernel in zip(*blocks, strict=True)
    ]
    interpreter = Interpreter(model_content=model.serialize(), num_threads=threads)
    interpreter.allocate_tensors()
    # Only this private list shows the delegate's nodes, after those of the model.
    added = interpreter._get_ops_details()[len(model.graph.operators) :]
    if not (
        [op["op_name"] for op in added] == ["DELEGATE"]
        and set(added[0]["inputs"]) >= set(model.feeds)
        and set(added[0]["outputs"]) == set(outputs)
    ):
        raise RuntimeError("XNNPACK did not take the whole model, and would be unfair")
    for index, value in model.feeds.items():
        interpreter.set_tensor(index, value.contiguous().numpy())
    return interpreter.invoke, lambda: torch.cat(
        [torch.from_numpy(interpreter.get_tensor(index)) for index in outputs], dim=3
    )


def create(work: Workload, threads: int) -> Field:
    channels, _, taps = work.weight.shape
    pieces = dict.fromkeys(min(taps, piece) for piece in _PIECES)
    rows = len(work.x) // len(work.list_batches())
    block = max(_BLOCK_BYTES // (4 * rows) // 32, 1) * 32
    for form, images in arrange(work, torch.float32):
        for piece in pieces:
            for width in dict.fromkeys([channels, min(channels, block)]):
                calls = [_prepare(image, piece, width, threads) for image in images]
                name = f"XNNPACK: {piece} taps of {width} channels, {form}"
                yield name, combine(images, calls)
