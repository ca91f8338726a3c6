"""oneDNN's convolution, through its C API. LD_LIBRARY_PATH must lead to the library."""

import ctypes
import functools
import itertools
import re
from collections.abc import Iterable, Iterator
from ctypes import byref, c_char_p, c_float, c_int, c_int64, c_size_t, c_void_p
from typing import Any

import torch
from torch import Tensor

from benchmark.contenders import Field
from benchmark.libraries._images import Call, Image, arrange, combine
from benchmark.workloads import Workload

# The values of the enumerations in dnnl_types.h and dnnl_common_types.h.
_CPU = _IN_ORDER = _DIRECT = _ANY_LAYOUT = 1
_SUCCESS, _UNIMPLEMENTED = 0, 3
_INFERENCE, _SWISH = 96, 44
_QUERY_NAME, _QUERY_WEIGHTS = 8, 131
_SOURCE, _DESTINATION, _WEIGHTS = 1, 17, 33
_TYPES = {torch.float16: 1, torch.bfloat16: 2, torch.float32: 3}
_LAYOUTS = {"nhwc": 22, "nChw8c": 102, "nChw16c": 78}

# The depthwise kernels that oneDNN generates. Its others are GEMMs or plain loops.
_FAST_KERNEL = re.compile("(jit|brdgmm)_dw")

_dnnl = ctypes.CDLL("libdnnl.so.3")
_dnnl.dnnl_version.restype = ctypes.POINTER(c_int * 3)
_dnnl.dnnl_memory_desc_get_size.restype = c_size_t
_dnnl.dnnl_primitive_desc_query_md.restype = c_void_p

VERSION = ".".join(map(str, _dnnl.dnnl_version().contents))


class _Argument(ctypes.Structure):
    _fields_ = [("role", c_int), ("memory", c_void_p)]


def _call(function: str, *arguments: object) -> None:
    status = getattr(_dnnl, f"dnnl_{function}")(*arguments)
    if status != _SUCCESS:
        kind = NotImplementedError if status == _UNIMPLEMENTED else RuntimeError
        raise kind(f"dnnl_{function} returned {status}")


def _create(function: str, *arguments: object) -> c_void_p:
    """Handles are never destroyed. They are small, since PyTorch owns the data."""
    handle = c_void_p()
    _call(function, byref(handle), *arguments)
    return handle


_engine = _create("engine_create", _CPU, c_size_t(0))
_stream = _create("stream_create", _engine, _IN_ORDER)


def _to_dims(values: Iterable[int]) -> Any:
    return (c_int64 * 12)(*values)


def _describe(like: Tensor, layout: int | None = None) -> c_void_p:
    """Without a layout, it takes the tensor's strides."""
    shape = (like.dim(), _to_dims(like.shape), _TYPES[like.dtype])
    if layout is None:
        return _create(
            "memory_desc_create_with_strides", *shape, _to_dims(like.stride())
        )
    return _create("memory_desc_create_with_tag", *shape, layout)


class _Memory:
    """A tensor as it is, or else new memory that fits a descriptor."""

    def __init__(self, source: Tensor | c_void_p) -> None:
        if isinstance(source, Tensor):
            self.data, self.descriptor = source, _describe(source)
        else:
            size = _dnnl.dnnl_memory_desc_get_size(source)
            self.data, self.descriptor = torch.zeros(size, dtype=torch.uint8), source
        address = c_void_p(self.data.data_ptr())
        self.handle = _create("memory_create", self.descriptor, _engine, address)

    def copy_from(self, other: "_Memory") -> "_Memory":
        reorder = _create(
            "reorder_primitive_desc_create",
            other.descriptor, _engine, self.descriptor, _engine, None,
        )  # fmt: skip
        _bind(reorder, {_SOURCE: other, _DESTINATION: self})()
        return self


def _bind(plan: c_void_p, operands: dict[int, _Memory]) -> functools.partial[int]:
    """With OpenMP, a primitive has finished when its call returns."""
    arguments = (_Argument * len(operands))(
        *(_Argument(role, memory.handle) for role, memory in operands.items())
    )
    run = functools.partial(
        _dnnl.dnnl_primitive_execute,
        _create("primitive_create", plan), _stream, c_int(len(operands)), arguments,
    )  # fmt: skip
    # The data must live as long as the call.
    vars(run)["operands"] = operands
    return run


def _list_fast_kernels(plan: c_void_p) -> Iterator[tuple[str, c_void_p]]:
    while True:
        name = c_char_p()
        _call("primitive_desc_query", plan, _QUERY_NAME, 0, byref(name))
        kernel = (name.value or b"").decode()
        if _FAST_KERNEL.match(kernel):
            yield kernel, _create("primitive_desc_clone", plan)
        if _dnnl.dnnl_primitive_desc_next_impl(plan) != _SUCCESS:
            return


def _prepare(image: Image, layout: int) -> dict[str, Call]:
    """Returns a call for each fast kernel that takes the layout."""
    # oneDNN names the axes in the order N, C, H, W, whatever the layout.
    pixels = image.pixels.permute(0, 3, 1, 2)
    weights = image.kernel.permute(2, 0, 1)[:, None, None]
    output = pixels.new_empty(image.output_shape).permute(0, 3, 1, 2)
    attributes = _create("primitive_attr_create")
    if image.has_silu:
        post_ops = _create("post_ops_create")
        _call("post_ops_append_eltwise", post_ops, _SWISH, c_float(1), c_float(0))
        _call("primitive_attr_set_post_ops", attributes, post_ops)
    source, destination = _describe(pixels, layout), _describe(output, layout)
    gaps, no_padding = _to_dims(d - 1 for d in image.dilations), _to_dims([])
    try:
        plans = _create(
            "convolution_forward_primitive_desc_create", _engine, _INFERENCE, _DIRECT,
            source, _describe(weights, _ANY_LAYOUT), None, destination,
            _to_dims([1, 1]), gaps, no_padding, no_padding, attributes,
        )  # fmt: skip
    except NotImplementedError:
        return {}

    def prepare_kernel(plan: c_void_p) -> Call:
        packed = c_void_p(_dnnl.dnnl_primitive_desc_query_md(plan, _QUERY_WEIGHTS, 0))
        result = _Memory(destination)
        operands = {
            _SOURCE: _Memory(source).copy_from(_Memory(pixels)),
            _WEIGHTS: _Memory(packed).copy_from(_Memory(weights)),
            _DESTINATION: result,
        }
        return (
            _bind(plan, operands),
            lambda: _Memory(output).copy_from(result).data.permute(0, 2, 3, 1),
        )

    return {kernel: prepare_kernel(plan) for kernel, plan in _list_fast_kernels(plans)}


def create(work: Workload, threads: int) -> Field:
    _dnnl.omp_set_num_threads(threads)
    field = {}
    for dtype in dict.fromkeys([work.x.dtype, torch.float32]):
        for (form, images), layout in itertools.product(arrange(work, dtype), _LAYOUTS):
            prepared = [_prepare(image, _LAYOUTS[layout]) for image in images]
            for kernel in prepared[0]:
                if all(kernel in calls for calls in prepared):
                    name = f"oneDNN: {kernel}, {layout}, {form}, {dtype}"
                    field[name] = combine(images, [calls[kernel] for calls in prepared])
    if not field:
        raise RuntimeError(f"{work.name}: oneDNN has no fast kernel")
    yield from field.items()
