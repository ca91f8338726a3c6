"""Arrays of libraries that ccv knows only through DLPack."""

import array_api_strict as strict
import numpy as np
import pytest
from support import BUILD, assert_matches, operands, reference, run_python

import ccv


class Foreign:
    """An array of a library that offers only DLPack."""

    def __init__(self, array):
        self.array = array
        self.__dlpack_device__ = array.__dlpack_device__

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __array_namespace__(self):
        return type("Library", (), {"asarray": Foreign})


def test_a_library_that_offers_nothing_else():
    call = operands()
    foreign = {name: Foreign(array) for name, array in call.items()}
    results = ccv.varlen_causal_conv(**foreign)
    assert_matches([result.array for result in results], reference(**call))

    out = results[0]
    out.array.flags.writeable = False
    ccv.varlen_causal_conv(**foreign | {"input": out})
    with pytest.raises(ValueError, match="read-only"):
        ccv.varlen_causal_conv(**foreign, out=out)


@pytest.mark.parametrize("name", ["CPU_DEVICE", "device1"])
def test_results_are_on_the_inputs_device(name):
    call, device = operands(), strict.Device(name)
    placed = {key: strict.asarray(array, device=device) for key, array in call.items()}
    expected = reference(**call)
    state = placed["initial_state"]
    results = ccv.varlen_causal_conv(**placed, final_state=state)
    assert results[1] is state
    assert [result.device for result in results] == [device] * 3
    assert_matches([np.from_dlpack(result) for result in results], expected)


@pytest.mark.slow
def test_jax():
    # In a process of its own, since JAX's threads do not survive a fork.
    code = "import jax_arrays; jax_arrays.main()"
    assert run_python(code, JAX_PLATFORMS="cpu", JAX_NUM_CPU_DEVICES=2) == "done"


def run_on_simulator(check, *arguments):
    code = f"import simulated_cuda; simulated_cuda.run({check!r}, {arguments})"
    assert run_python(code, LD_LIBRARY_PATH=BUILD / "test" / "cuda-sim") == "done"


def test_cuda_arrays_on_each_simulated_device():
    run_on_simulator("check_calls", 1, 0)


@pytest.mark.parametrize(
    "check",
    [
        "check_an_absent_state_takes_no_fill",
        "check_an_absent_state_past_the_shared_zeros",
        "check_a_stream_from_the_array_interface",
        "check_a_stream_that_is_not_told",
        "check_two_libraries_with_two_streams",
        "check_another_current_device",
        "check_immutable_arrays",
    ],
)
def test_on_the_simulator(check):
    run_on_simulator(check, 0)
