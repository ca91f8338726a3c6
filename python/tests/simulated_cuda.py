"""Calls on the arrays of simulated_arrays.py.

The simulator runs work only when the host waits for it, and reports two streams that
touch the same memory in no order. So a wait that is missing shows.
"""

from ctypes import byref, c_size_t, c_void_p

import numpy as np
import pytest
import simulated_arrays as gpu
from support import assert_matches, operands, reference

import ccv

CALL = operands(np.float16)


def upload(library):
    """Returns operands that the library's stream has yet to write."""
    return {name: library(array).copy() for name, array in CALL.items()}


def check_results(results, call=CALL):
    assert_matches([result.read() for result in results], reference(**call))


def check_calls():
    library = gpu.ExchangeArray.derive()
    on_gpu = upload(library)
    results = ccv.varlen_causal_conv(**on_gpu)
    check_results(results)
    assert ".entry" in ccv.kernel_source("ptx", ccv.varlen_causal_conv, **on_gpu)
    with pytest.raises(RuntimeError, match="gives no timings"):
        ccv.tune(ccv.varlen_causal_conv, **on_gpu)

    # Only a launch on the library's current stream gets into the graph.
    names = ["out", "final_state", "state_update"]
    given = dict(zip(names, results, strict=True))
    ccv.precompile(ccv.varlen_causal_conv, **on_gpu, **given)
    graph = c_void_p()
    gpu.call("cuStreamBeginCapture_v2", library.stream, 0)
    ccv.varlen_causal_conv(**on_gpu, **given)
    gpu.call("cuStreamEndCapture", library.stream, byref(graph))
    replay = gpu.create("cuGraphInstantiateWithFlags", graph, c_size_t())
    ordinal = gpu.get_current_device()
    ccv.check_status(f"cuda:{ordinal}")
    on_gpu["cumulative_sequence_length"].host[0] = 1
    gpu.call("cuGraphLaunch", replay, library.stream)
    with pytest.raises(ValueError, match="R1"):
        ccv.check_status(ordinal)
    ccv.check_status()

    # Once the kernel has ended, the next call knows without being asked.
    gpu.call("cuGraphLaunch", replay, library.stream)
    gpu.call("cuStreamSynchronize", library.stream)
    on_gpu["cumulative_sequence_length"].host[0] = 0
    with pytest.raises(ValueError, match="R1: .* in an earlier call"):
        ccv.varlen_causal_conv(**on_gpu)
    check_results(ccv.varlen_causal_conv(**on_gpu))

    with pytest.raises(ValueError, match="weight: expected the device"):
        ccv.varlen_causal_conv(**on_gpu | {"weight": CALL["weight"]})
    for offsets in ([0, 5, 5, 6, 76], library(np.array([0, 5, 5, 6, 76]))):
        with pytest.raises(TypeError, match="C3"):
            ccv.varlen_causal_conv(**on_gpu | {"cumulative_sequence_length": offsets})


def call_when_warm(**operands):
    """Loading a kernel waits for the device, which would put all in order."""
    ccv.precompile(ccv.varlen_causal_conv, **operands)
    pending = {name: array.copy() for name, array in operands.items()}
    return ccv.varlen_causal_conv(**pending)


def check_an_absent_state_takes_no_fill():
    library = gpu.ExchangeArray.derive()
    library.zeros = None
    on_gpu = {name: library(array) for name, array in CALL.items()}
    check_results(
        ccv.varlen_causal_conv(**on_gpu | {"initial_state": None}),
        CALL | {"initial_state": CALL["initial_state"] * 0},
    )


def check_an_absent_state_past_the_shared_zeros():
    call = operands(lengths=(2, 1), channels=1 << 15, dilation=3) | {"dilation": 3}
    library = gpu.ExchangeArray.derive()
    on_gpu = {k: v if k == "dilation" else library(v) for k, v in call.items()}
    check_results(
        ccv.varlen_causal_conv(**on_gpu | {"initial_state": None}),
        call | {"initial_state": call["initial_state"] * 0},
    )


def check_a_stream_from_the_array_interface():
    results = call_when_warm(**upload(gpu.InterfaceArray.derive()))
    assert np.isnan(results[0].host).all(), "the call waited"
    check_results(results)


def check_a_stream_that_is_not_told():
    check_results(call_when_warm(**upload(gpu.Array.derive())))


def check_two_libraries_with_two_streams():
    other = gpu.ExchangeArray.derive()
    others = {"weight": other(CALL["weight"]), "out": other(CALL["input"] * 0)}
    check_results(call_when_warm(**upload(gpu.InterfaceArray.derive()) | others))


def check_another_current_device():
    gpu.select_device(1)
    on_gpu = upload(gpu.ExchangeArray.derive())
    gpu.select_device(0)
    results = ccv.varlen_causal_conv(**on_gpu)
    assert [result.device for result in results] == [1, 1, 1]
    assert gpu.get_current_device() == 0
    gpu.select_device(1)
    check_results(results)


def check_immutable_arrays():
    on_gpu = upload(gpu.ImmutableArray.derive())
    check_results(call_when_warm(**on_gpu))
    state = on_gpu["initial_state"]
    with pytest.raises(ValueError, match="final_state: .*read-only"):
        ccv.varlen_causal_conv(**on_gpu, final_state=state)
    np.testing.assert_array_equal(state.read(), CALL["initial_state"])


def run(check, ordinals):
    for ordinal in ordinals:
        gpu.select_device(ordinal)
        globals()[check]()
    print("done")
