"""The tuner. Which schedule wins is up to the machine, so no test says."""

import copy
import re

import ml_dtypes
import numpy as np
import pytest
from support import noise, operands, run_python

import ccv

pytestmark = pytest.mark.slow

PREAMBLE = """
    import os, signal, sys, threading, ccv, support
    op, call = ccv.varlen_causal_conv, support.operands()
    def is_tuned():
        return "cpu_schedule" in ccv.kernel_source("ccv", op, **call)
"""


def in_place():
    call = operands(ml_dtypes.bfloat16, taps=3)
    out = noise(*call["input"].shape, dtype=ml_dtypes.bfloat16)
    call["input"][3, 5] = np.nan
    extra = {"out": out, "residual": out, "final_state": call["initial_state"]}
    return ccv.varlen_causal_conv, call | extra | {"activation": "silu"}


def pooled():
    call = operands(taps=3)
    del call["initial_state"]
    call["input"] = np.asfortranarray(call["input"])
    pool = noise(6, 37, 9)[::-1, :, ::2]
    return ccv.pooled_causal_conv, call | {"state_pool": pool, "slots": [4, -1, 0, 2]}


def commit():
    return ccv.commit_state, {
        "state_pool": noise(3, 37, 6),
        "slots": [2, 0],
        "state_update": noise(2, 3, 37),
        "accepted": [1, 3],
    }


def read_bits(arrays):
    # A NaN's own bits may differ between kernels.
    return [
        np.where(a == a, a, a.dtype.type(123)).tobytes()
        for a in arrays
        if isinstance(a, np.ndarray)
    ]


@pytest.mark.parametrize("create", [in_place, pooled, commit])
def test_writes_no_argument_and_changes_no_bit(create):
    def run():
        op, call = create()
        return read_bits([*(op(**call) or ()), *call.values()])

    expected = run()
    op, call = create()
    before = copy.deepcopy(call)
    tuning = ccv.tune(op, **call, time_limit=2, progress=False)
    assert read_bits(call.values()) == read_bits(before.values())
    assert 0 < tuning.seconds <= tuning.default_seconds
    assert tuning.schedule in ccv.kernel_source("ccv", op, **call)
    assert run() == expected


def test_tensors_keep_their_version():
    import torch

    call = {name: torch.from_numpy(a) for name, a in operands(taps=6).items()}
    state = call["initial_state"]
    tuning = ccv.tune(ccv.varlen_causal_conv, **call, final_state=state, time_limit=0)
    assert tuning.schedule in ccv.kernel_source("ccv", ccv.varlen_causal_conv, **call)
    assert state._version == 0


def test_progress_is_shown_unless_declined(capsys):
    call = operands(taps=6)
    ccv.tune(ccv.varlen_causal_conv, **call, time_limit=0)
    assert "ccv.tune: schedule 1 of " in capsys.readouterr().err
    ccv.tune(ccv.varlen_causal_conv, **call, time_limit=0, progress=False)
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"time_limit": -1}, "time_limit"),
        ({"time_limit": float("nan")}, "time_limit"),
        ({"dilation": 2}, "C5"),
        ({"cumulative_sequence_length": [0, 5, 5, 6, 900]}, "R3"),
    ],
)
def test_refusals(change, message):
    with pytest.raises(ValueError, match=message):
        ccv.tune(ccv.varlen_causal_conv, **operands() | change)


def test_later_processes_get_the_winner(tmp_path):
    tune = "    print(ccv.tune(op, **call, time_limit=0).on_disk, is_tuned())"
    use = """
    support.assert_matches(op(**call), support.reference(**call))
    print(is_tuned(), *ccv.cache_info())
    """
    folder = tmp_path / "cache"
    assert run_python(PREAMBLE + use, CCV_CACHE_DIR=folder) == "False 1 0"
    assert run_python(PREAMBLE + tune, CCV_CACHE_DIR=folder) == "True True"
    assert run_python(PREAMBLE + use, CCV_CACHE_DIR=folder) == "True 0 1"
    assert run_python(PREAMBLE + tune, CCV_CACHE_DIR="") == "False True"


def test_decode_and_prefill_keep_their_own_winners(tmp_path):
    code = """
    offsets = [0, 1, 2, 3, 4]
    step = call | {"input": call["input"][:4], "cumulative_sequence_length": offsets}
    for each in (call, step):
        ccv.tune(op, **each, time_limit=0)
    """
    run_python(PREAMBLE + code, CCV_CACHE_DIR=tmp_path)
    file = tmp_path / "tuning.txt"
    prefill, decode = filter(None, file.read_text().splitlines())
    assert (prefill.split()[1], decode.split()[1]) == ("prefill", "decode")

    # The file is all that a later release needs, and it may be edited.
    for entry in tmp_path.glob("llvmcache-*"):
        entry.unlink()
    file.write_text(
        prefill + "\n" + re.sub(r"token_tile = \d+", "token_tile = 3", decode)
    )
    use = """
    support.assert_matches(op(**call), support.reference(**call))
    source = ccv.kernel_source("ccv", op, **call)
    print(source.count("cpu_schedule"), "token_tile = 3," in source.split("else")[0])
    """
    assert run_python(PREAMBLE + use, CCV_CACHE_DIR=tmp_path) == "2 True"


def test_while_another_thread_uses_the_kernel():
    code = """
    expected = op(**call)[0].tobytes()
    stop, found = threading.Event(), set()
    def serve():
        while not stop.is_set():
            found.add(op(**call)[0].tobytes())
    thread = threading.Thread(target=serve)
    thread.start()
    for limit in (1, 0, 0):
        ccv.tune(op, **call, time_limit=limit)
    stop.set()
    thread.join()
    print(found == {expected}, is_tuned())
    """
    assert run_python(PREAMBLE + code, CCV_CACHE_DIR="") == "True True"


# Waits until the tuner has said something.
WATCH = """
    started = threading.Event()
    class Watcher:
        def write(self, text): started.set()
        def flush(self): pass
    sys.stderr = Watcher()
"""


def test_ctrl_c_cancels_it():
    code = """
    signal.signal(signal.SIGINT, signal.default_int_handler)
    def interrupt():
        started.wait()
        os.kill(os.getpid(), signal.SIGINT)
    threading.Thread(target=interrupt).start()
    try:
        ccv.tune(op, **call, time_limit=1e9)
    except KeyboardInterrupt:
        print(is_tuned())
    """
    assert run_python(PREAMBLE + WATCH + code, CCV_CACHE_DIR="") == "False"


def test_exits_cleanly_while_a_daemon_thread_tunes():
    code = """
    threading.Thread(target=ccv.tune, args=[op], kwargs=call, daemon=True).start()
    print(started.wait())
    """
    assert run_python(PREAMBLE + WATCH + code, CCV_CACHE_DIR="") == "True"
