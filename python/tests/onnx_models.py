"""Small ONNX models, and sessions that run them with or without ccv's provider."""

import contextlib
import ctypes
import logging

import numpy as np
import onnx
import onnxruntime
from onnx import helper
from onnxruntime.capi import onnxruntime_pybind11_state as errors
from support import watch_log

import ccv

VERSION = tuple(map(int, onnxruntime.__version__.split(".")[:2]))
OP = "VarlenCausalConvWithState"


def declare(name, dtype, shape=None):
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, element, shape)


def make_model(
    nodes, inputs, outputs, constants=None, imports=("com.microsoft",), opset=21
):
    tensors = [onnx.numpy_helper.from_array(a, n) for n, a in (constants or {}).items()]
    opsets = [("", opset), *((domain, 1) for domain in imports)]
    return helper.make_model(
        helper.make_graph(nodes, "test", inputs, outputs, tensors),
        ir_version=10,
        opset_imports=[helper.make_opsetid(*opset) for opset in opsets],
    )


def make_one_node(
    arrays, outputs=("y", "final"), *,
    op=OP, domain="com.microsoft", shaped=False, constant=(), **attributes,
):  # fmt: skip
    """Returns a model and its feeds. An array that is None is an absent input.

    The inputs at the positions in `constant` are part of the model.
    """
    names = ["" if array is None else f"in{i}" for i, array in enumerate(arrays)]
    feeds = {name: array for name, array in zip(names, arrays, strict=True) if name}
    constants = {names[i]: feeds.pop(names[i]) for i in constant}
    model = make_model(
        [helper.make_node(op, names, outputs, domain=domain, **attributes)],
        [declare(n, a.dtype, a.shape if shaped else None) for n, a in feeds.items()],
        [declare(name, arrays[0].dtype) for name in outputs if name],
        constants,
        opset=21 if domain else 27,
    )
    return model, feeds


def make_options(with_ccv=True):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 2
    if with_ccv:
        ccv.onnxruntime.enable(options)
    return options


def load(model, options=None, **keywords):
    options = options or make_options()
    return onnxruntime.InferenceSession(model.SerializeToString(), options, **keywords)


def run(session, feeds):
    """Unlike session.run, this takes and gives bf16."""

    def wrap(array):
        element = helper.np_dtype_to_tensor_dtype(array.dtype)
        return onnxruntime.OrtValue.ortvalue_from_numpy_with_onnx_type(array, element)

    def unwrap(value):
        dtype = helper.tensor_dtype_to_np_dtype(value.element_type())
        array = np.empty(value.shape(), dtype)
        ctypes.memmove(array.ctypes.data, value.data_ptr(), array.nbytes)
        return array

    values = {name: wrap(array) for name, array in feeds.items()}
    return list(map(unwrap, session.run_with_ort_values(None, values)))


def run_node(arrays, outputs=("y", "final"), with_ccv=True, **keywords):
    """Runs a node on ccv, which has to take it, or on ONNX Runtime's own kernel."""
    model, feeds = make_one_node(list(arrays), outputs, **keywords)
    assert not with_ccv or find_obstacle(model) is None
    return run(load(model, make_options(with_ccv)), feeds)


def find_obstacle(model):
    """Returns why ccv leaves the model's node to ONNX Runtime, or None."""
    with (
        watch_log() as records,
        contextlib.suppress(errors.Fail, errors.InvalidArgument, errors.NotImplemented),
    ):
        load(model)
    (record,) = records
    return record.getMessage() if record.levelno == logging.WARNING else None
