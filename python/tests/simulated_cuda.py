"""A little GPU array library on the PTX simulator, and a test that uses it."""

import ctypes
import sys
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_void_p, py_object

import numpy as np
import pytest
from support import assert_matches, operands, reference

import ccv

CUDA = 2
NON_BLOCKING = 1
driver = ctypes.CDLL("libcuda.so.1")
stream = c_void_p()
capsules = ctypes.PyDLL(None)
capsules.PyCapsule_New.restype = py_object
capsules.PyCapsule_New.argtypes = [c_void_p, c_char_p, c_void_p]
capsules.PyCapsule_GetPointer.restype = c_void_p
capsules.PyCapsule_GetPointer.argtypes = [py_object, c_char_p]


@ctypes.CFUNCTYPE(c_int, c_int, c_int, POINTER(c_void_p))
def get_stream(device_type, device, result):
    result[0] = stream
    return 0


EXCHANGE_NAME = b"dlpack_exchange_api"
exchange = (c_void_p * 7)(1, 0, 0, 0, 0, 0, ctypes.cast(get_stream, c_void_p))


class Array:
    """Managed memory, which says that it is on the GPU."""

    __dlpack_c_exchange_api__ = capsules.PyCapsule_New(exchange, EXCHANGE_NAME, None)

    def __init__(self, values):
        data = c_void_p()
        size = c_size_t(values.nbytes + 1)
        assert driver.cuMemAllocManaged(byref(data), size, 1) == 0
        memory = (ctypes.c_char * values.nbytes).from_address(data.value)
        self.host = np.frombuffer(memory, values.dtype).reshape(values.shape)
        self.host[...] = values
        self.dtype = values.dtype
        self.device = c_int()
        assert driver.cuCtxGetDevice(byref(self.device)) == 0

    def __array_namespace__(self):
        return sys.modules[__name__]

    def __dlpack_device__(self):
        return CUDA, self.device.value

    def __dlpack__(self, **options):
        capsule = self.host.__dlpack__()
        tensor = capsules.PyCapsule_GetPointer(capsule, b"dltensor")
        device = (c_int * 2).from_address(tensor + ctypes.sizeof(c_void_p))
        device[:] = self.__dlpack_device__()
        return capsule


def empty(shape, dtype):
    return Array(np.full(shape, np.nan, dtype))


def main(ordinal):
    context, graph, replay = c_void_p(), c_void_p(), c_void_p()
    assert driver.cuInit(0) == 0
    assert driver.cuDevicePrimaryCtxRetain(byref(context), ordinal) == 0
    assert driver.cuCtxPushCurrent_v2(context) == 0
    assert driver.cuStreamCreate(byref(stream), NON_BLOCKING) == 0

    call = operands(np.float16)
    on_gpu = {name: Array(array) for name, array in call.items()}
    results = ccv.varlen_causal_conv(**on_gpu)
    ccv.check_status()
    assert_matches([result.host for result in results], reference(**call))
    assert ".entry" in ccv.kernel_source("ptx", ccv.varlen_causal_conv, **on_gpu)

    # Only a launch on the library's current stream gets into the graph.
    names = ["out", "final_state", "state_update"]
    given = dict(zip(names, results, strict=True))
    ccv.precompile(ccv.varlen_causal_conv, **on_gpu, **given)
    assert driver.cuStreamBeginCapture_v2(stream, 0) == 0
    ccv.varlen_causal_conv(**on_gpu, **given)
    assert driver.cuStreamEndCapture(stream, byref(graph)) == 0
    assert driver.cuGraphInstantiateWithFlags(byref(replay), graph, c_size_t()) == 0
    ccv.check_status(f"cuda:{ordinal}")
    on_gpu["cumulative_sequence_length"].host[0] = 1
    assert driver.cuGraphLaunch(replay, stream) == 0
    with pytest.raises(ValueError, match="R1"):
        ccv.check_status(ordinal)
    ccv.check_status()

    with pytest.raises(ValueError, match="weight: expected the device"):
        ccv.varlen_causal_conv(**on_gpu | {"weight": call["weight"]})
    for offsets in ([0, 5, 5, 6, 76], Array(np.array([0, 5, 5, 6, 76]))):
        with pytest.raises(TypeError, match="C3"):
            ccv.varlen_causal_conv(**on_gpu | {"cumulative_sequence_length": offsets})
    print("done")
