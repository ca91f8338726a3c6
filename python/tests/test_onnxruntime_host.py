"""What loading the library does to the rest of ONNX Runtime: nothing."""

import ctypes
import functools
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper
from onnx_models import (
    OP,
    VERSION,
    declare,
    load,
    make_model,
    make_one_node,
    make_options,
    run,
)
from support import DTYPES, assert_matches, noise, operands, reference

import ccv

pytestmark = pytest.mark.slow

needs_schema = pytest.mark.skipif(
    VERSION < (1, 30), reason="the library has to supply the op's schema"
)

node = helper.make_node
contrib = functools.partial(helper.make_node, domain="com.microsoft")
CONSTANTS = {
    "m": noise(8, 8),
    "v": noise(8),
    "two": np.float32(2),
}
# By the op that ONNX Runtime ends up running.
GRAPHS = {
    "QuickGelu": [node("Sigmoid", ["x"], ["a"]), node("Mul", ["x", "a"], ["z"])],
    "FusedGemm": [node("Gemm", ["x", "m", "v"], ["a"]), node("Relu", ["a"], ["z"])],
    "FusedMatMul": [
        node("MatMul", ["x", "m"], ["a"]),
        node("Mul", ["a", "two"], ["z"]),
    ],
    "BiasGelu": [node("Add", ["x", "v"], ["a"]), contrib("Gelu", ["a"], ["z"])],
    "FastGelu": [contrib("FastGelu", ["x", "v"], ["z"])],
}


def optimize(model, with_ccv, path):
    """Returns a session, and the model as it runs."""
    options = make_options(with_ccv)
    options.optimized_model_filepath = str(path)
    options.log_severity_level = 3
    return load(model, options), onnx.load(path)


def make_other_model(fused, imports=()):
    inputs, outputs = [declare("x", np.float32, [5, 8])], [declare("z", np.float32)]
    nodes = GRAPHS[fused]
    used = {n: a for n, a in CONSTANTS.items() if any(n in x.input for x in nodes)}
    return make_model(nodes, inputs, outputs, used, imports)


def make_our_node():
    """Returns a model that no other kernel runs, and a check of a session of it."""
    arrays = list(operands(lengths=(0, 1, 0)).values())
    model, feeds = make_one_node(arrays)
    expected = reference(*arrays)[:2]
    return model, lambda session: assert_matches(run(session, feeds), expected)


@pytest.mark.parametrize("fused", GRAPHS)
@pytest.mark.parametrize(
    "imports", [pytest.param([], marks=needs_schema), ["com.microsoft"]], ids=str
)
def test_other_ops_are_optimized_alike(fused, imports, tmp_path):
    model, feeds = make_other_model(fused, imports), {"x": noise(5, 8)}
    plain, expected = optimize(model, False, tmp_path / "plain.onnx")
    ours, found = optimize(model, True, tmp_path / "ours.onnx")
    assert [n.op_type for n in found.graph.node] == [fused]
    assert found.graph == expected.graph
    assert ours.get_outputs()[0].shape == [5, 8]
    assert ours.get_providers() == plain.get_providers()
    # What was saved also serves a session without the library.
    for session in (ours, load(found, make_options(with_ccv=False))):
        np.testing.assert_array_equal(session.run(None, feeds), plain.run(None, feeds))


@needs_schema
def test_an_opset_that_does_not_exist_is_still_refused():
    model = make_other_model("FastGelu")
    model.opset_import.append(helper.make_opsetid("com.microsoft", 2))
    with pytest.raises(Exception, match="com.microsoft is till opset 1"):
        load(model)


@needs_schema
def test_shapes_are_inferred():
    arrays = [*operands().values(), np.int32([1, 1, 1, 1])]
    model, _ = make_one_node(arrays, "abc", shaped=True, state_update_capacity=2)
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "N"
    shapes = [output.shape for output in load(model).get_outputs()]
    assert shapes == [["N", 37], [4, 37, 3], [4, 2, 37]]


@needs_schema
@pytest.mark.parametrize("imports", [[], ["com.microsoft"]], ids=str)
def test_the_ops_neighbours_are_fused_and_folded(imports, tmp_path):
    arrays = list(operands().values())
    conv, feeds = make_one_node(arrays, ["x", "final"], shaped=True)
    nodes = [*conv.graph.node, *GRAPHS["QuickGelu"], node("Shape", ["x"], ["size"])]
    outputs = [declare("z", np.float32), declare("size", np.int64)]
    model = make_model(nodes, conv.graph.input, outputs, imports=imports)
    session, found = optimize(model, True, tmp_path / "ours.onnx")
    assert [n.op_type for n in found.graph.node] == [OP, "QuickGelu"]
    z, size = session.run(None, feeds)
    np.testing.assert_allclose(z, reference(*arrays, activation="silu")[0], 1e-5, 1e-5)
    assert list(size) == [76, 37]


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_op_runs_in_its_own_type(dtype, tmp_path):
    model, _ = make_one_node(list(operands(dtype).values()), shaped=True)
    _, found = optimize(model, True, tmp_path / "ours.onnx")
    assert [n.op_type for n in found.graph.node] == [OP]


def test_options_serve_many_sessions_and_may_have_the_library_twice():
    model, check = make_our_node()
    options = make_options()
    options.register_custom_ops_library(ccv.onnxruntime.library_path())
    sessions = [load(model, options), load(model, options), load(model)]
    del options, sessions[0]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(check, sessions * 20))


@needs_schema
def test_a_session_that_fails_does_not_stop_other_threads(tmp_path):
    # Another library with the same kernel makes a session fail halfway through ours.
    library = Path(ccv.onnxruntime.library_path())
    other = tmp_path / "libother.so"
    other.write_bytes(
        library.read_bytes().replace(b"ccv.registered", b"any.registered")
    )
    options = make_options()
    clashing = make_options(with_ccv=False)
    clashing.register_custom_ops_library(str(other))
    clashing.register_custom_ops_library(str(library))
    model, check = make_our_node()
    with pytest.raises(Exception, match="Conflicting"):
        load(model, clashing)
    with ThreadPoolExecutor(1) as pool:
        check(pool.submit(load, model, options).result(timeout=60))


class Base(ctypes.Structure):
    _fields_ = [("get_api", ctypes.c_void_p), ("get_version", ctypes.c_void_p)]


class CHost:
    """The wheel's second copy of ONNX Runtime, through its C API and with no GIL."""

    def __init__(self, version):
        (path,) = Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so.*")
        get_base = ctypes.CDLL(str(path)).OrtGetApiBase
        get_base.restype = ctypes.POINTER(Base)
        get_api = get_base().contents.get_api
        table = ctypes.POINTER(ctypes.c_void_p)
        self.table = ctypes.CFUNCTYPE(table, ctypes.c_uint32)(get_api)(17)
        self.environment = self.create(3, 3, b"test")
        self.options = self.create(10)
        self.call(24, self.options, 1)  # SetIntraOpNumThreads

        self.version = ctypes.create_string_buffer(version.encode())
        self.get_version = ctypes.CFUNCTYPE(ctypes.c_void_p)(
            lambda: ctypes.addressof(self.version)
        )
        self.base = Base(get_api, ctypes.cast(self.get_version, ctypes.c_void_p))
        register = ctypes.CDLL(ccv.onnxruntime.library_path()).RegisterCustomOps
        register.restype = ctypes.c_void_p
        assert not register(self.options, ctypes.byref(self.base))

    def call(self, index, *arguments, result=ctypes.c_void_p):
        return ctypes.CFUNCTYPE(result)(self.table[index])(*arguments)

    def create(self, index, *arguments):
        created = ctypes.c_void_p()
        if status := self.call(index, *arguments, ctypes.byref(created)):
            message = self.call(2, ctypes.c_void_p(status), result=ctypes.c_char_p)
            raise RuntimeError(message.decode())
        return created

    def load(self, model):
        data = model.SerializeToString()
        size = ctypes.c_size_t(len(data))
        session = self.create(8, self.environment, data, size, self.options)
        self.call(95, session, result=None)  # ReleaseSession


# The library knows a host by its address, so each has to stay.
get_c_host = functools.cache(CHost)


def make_refused_node():
    """ccv refuses this one when it loads, and ONNX Runtime's kernel does not."""
    return make_one_node(list(operands().values()), state_update_capacity=1)[0]


@needs_schema
def test_threads_create_sessions_at_once_in_a_second_copy_of_onnx_runtime():
    model, check = make_our_node()
    session, host = load(model), get_c_host(onnxruntime.__version__)
    other, refused = make_other_model("QuickGelu"), make_refused_node()

    def create_sessions(_):
        host.load(other)
        with pytest.raises(RuntimeError, match="C6: capture_count"):
            host.load(refused)

    create_sessions(0)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(create_sessions, range(400)))
    check(session)


@needs_schema
def test_no_session_sees_the_domain_while_another_renames_it():
    """The race is narrow: unguarded, about one session in 6000 fails."""
    host, model = get_c_host(onnxruntime.__version__), make_other_model("QuickGelu")
    host.load(model)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(host.load, [model] * 40_000))
    with pytest.raises(RuntimeError, match="C6: capture_count"):
        host.load(make_refused_node())


@needs_schema
@pytest.mark.parametrize("version", ["1.33.0", "2.0.0"])
def test_a_later_version_keeps_the_op_to_itself(version, capfd):
    host = get_c_host(version)
    assert f"{version} will run {OP} with its own kernel" in capfd.readouterr().err
    host.load(make_other_model("QuickGelu"))
    if VERSION >= (1, 32):
        host.load(make_refused_node())
    else:
        with pytest.raises(RuntimeError, match="Could not find an implementation"):
            host.load(make_refused_node())
