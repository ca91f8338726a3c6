"""What only a process of its own can show."""

import os

import pytest
from support import finish, run_python, start_python

CALL = """
    import ccv, support
    call = support.operands()
    def check():
        results = ccv.varlen_causal_conv(**call)
        support.assert_matches(results, support.reference(**call))
"""
COUNT = CALL + "    check(); print(*ccv.cache_info())"


def test_importing_ccv_imports_nothing_heavy():
    code = "import ccv, sys; print({'torch', 'onnxruntime'} & set(sys.modules))"
    assert run_python(code) == "set()"


@pytest.mark.slow
def test_processes_share_the_cache_and_survive_damage(tmp_path):
    folder = tmp_path / "cache"
    racers = [start_python(COUNT, CCV_CACHE_DIR=folder) for _ in range(8)]
    assert {finish(racer) for racer in racers} <= {"1 0", "0 1"}
    assert run_python(COUNT, CCV_CACHE_DIR=folder) == "0 1"

    (entry,) = folder.glob("llvmcache-*")
    entry.write_bytes(entry.read_bytes()[:-100])
    assert run_python(COUNT, CCV_CACHE_DIR=folder) == "1 0"
    assert run_python(COUNT, CCV_CACHE_DIR=folder) == "0 1"


def test_the_default_cache_is_in_the_home_if_that_can_be_written(tmp_path):
    code = "    import os; del os.environ['CCV_CACHE_DIR']" + COUNT
    assert run_python(code, HOME=tmp_path, XDG_CACHE_HOME="") == "1 0"
    assert list(tmp_path.glob(".cache/ccv/llvmcache-*"))
    # Not even root can make a folder in there.
    assert run_python(code, HOME="/proc", XDG_CACHE_HOME="") == "1 0"


def test_the_first_call_in_place_runs_once():
    run_python(
        CALL
        + """
    expected = support.reference(**call)
    results = ccv.varlen_causal_conv(**call, final_state=call["initial_state"])
    support.assert_matches(results, expected)
    """,
        CCV_CACHE_DIR="",
    )


@pytest.mark.parametrize("cpus", [1, 2])
def test_the_thread_count_is_obeyed_up_to_the_cpus(cpus):
    allowed = sorted(os.sched_getaffinity(0))[:cpus]
    code = f"""
        import os, ccv, support
        os.sched_setaffinity(0, {allowed})
        call = support.operands(lengths=[4000], channels=2048)
        for count in (1, 2, 1024):
            ccv.set_num_threads(count)
            ccv.varlen_causal_conv(**call)
            names = [open(f"/proc/self/task/{{task}}/comm").read()
                     for task in os.listdir("/proc/self/task")]
            print(1 + names.count("ccv-worker\\n"))
    """
    assert run_python(code).split() == ["1", *2 * [str(len(allowed))]]


@pytest.mark.slow
def test_forks_while_other_threads_compile_and_run():
    run_python(
        CALL
        + """
    import os, threading
    def compile_many():
        for taps in range(5, 9):
            ccv.varlen_causal_conv(**support.operands(taps=taps))
    check()
    thread = threading.Thread(target=compile_many)
    thread.start()
    for taps in (1, 2, 3):
        if (child := os.fork()) == 0:
            check()
            call = support.operands(taps=taps)
            check()
            os._exit(7)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7
    thread.join()
    """,
        CCV_CACHE_DIR="",
    )


@pytest.mark.parametrize("delay", [0.02, 0.3])
def test_exits_cleanly_while_a_daemon_thread_compiles(delay):
    code = f"""
        import itertools, threading, time, ccv, support
        def compile_forever():
            for taps in itertools.count(1):
                ccv.varlen_causal_conv(**support.operands(taps=taps))
        threading.Thread(target=compile_forever, daemon=True).start()
        time.sleep({delay})
        print("done")
    """
    assert run_python(code, CCV_CACHE_DIR="") == "done"


def test_a_result_too_large_to_allocate():
    code = """
        import resource, numpy as np, ccv, support
        call = support.operands(lengths=[1])
        call["input"] = np.broadcast_to(call["input"], (2**30, 37))
        resource.setrlimit(resource.RLIMIT_AS, (2**35, 2**35))
        try:
            ccv.varlen_causal_conv(**call)
        except MemoryError:
            print("refused")
    """
    assert run_python(code) == "refused"


def test_a_tilde_in_the_cache_folder_is_the_home(tmp_path):
    code = """
        import ccv, support
        ccv.varlen_causal_conv(**support.operands())
    """
    run_python(code, HOME=tmp_path, CCV_CACHE_DIR="~/kernels")
    assert list(tmp_path.glob("kernels/llvmcache-*"))
