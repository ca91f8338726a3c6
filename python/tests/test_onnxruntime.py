"""VarlenCausalConvWithState on ccv's execution provider."""

import json

import numpy as np
import pytest
from onnx import helper
from onnx_models import (
    VERSION,
    declare,
    find_obstacle,
    load,
    make_model,
    make_one_node,
    make_options,
    run,
    run_node,
)
from support import (
    DTYPES,
    ROOT,
    assert_matches,
    dynamic_operands,
    dynamic_reference,
    noise,
    operands,
    reference,
    run_python,
)

FIXTURES = json.loads((ROOT / "fixtures" / "conformance.json").read_text())
INPUTS = ["input", "weight", "cumulativeSequenceLength", "bias", "initialState"]
INPUTS += ["captureCount"]
OUTPUTS = ["outputT", "finalStateT", "stateUpdateT"]
COUNTS = np.int32([2, 1, 7, -1])


def read_values(tensor):
    data, index = tensor["data"], np.arange(np.prod(tensor["shape"]))
    if data["kind"] == "fillFloat32":
        waves = np.sin(index * data["sinStep"]) + np.cos(index * data["cosStep"])
        return data.get("scale", 1) * waves.reshape(tensor["shape"])
    values = data["values"]
    if isinstance(values, dict):
        values = FIXTURES["fixtureArrays"][values["$ref"].rpartition("/")[2]]
    return np.resize(np.array(values, np.float64), tensor["shape"])


@pytest.mark.parametrize("case", FIXTURES["cases"], ids=lambda case: case["name"])
@pytest.mark.slow
def test_conformance(case):
    given = [case["inputs"].get(f"{name}T") for name in INPUTS]
    arrays = [
        tensor and read_values(tensor).astype(tensor["dtype"]) for tensor in given
    ]
    attributes = case.get("attrs", {})
    results = run_node(arrays, OUTPUTS[: len(case["outputs"])], **attributes)
    exact = reference(*arrays, **attributes)
    for name, result, expected in zip(OUTPUTS, results, exact, strict=False):
        output = case["outputs"][name]
        assert (result.dtype, list(result.shape)) == (output["dtype"], output["shape"])
        np.testing.assert_allclose(
            result.astype(np.float64),
            read_values(output) if "data" in output else expected,
            output.get("relTolerance", 0),
            output.get("tolerance", 0),
        )


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("known", [{}, {"shaped": True}, {"constant": [1, 3]}], ids=str)
def test_each_type(dtype, known):
    arrays = [*operands(dtype, dilation=2).values(), COUNTS]
    attributes = {"activation": "silu", "dilation": 2, "state_update_capacity": 3}
    results = run_node(arrays, OUTPUTS, **known, **attributes)
    assert [result.dtype for result in results] == [dtype] * 3
    assert_matches(results, reference(*arrays, **attributes))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("providers", [None, ["CcvExecutionProvider"]])
@pytest.mark.filterwarnings("ignore:Specified 'providers'")
def test_ours_is_the_kernel_that_runs(dtype, providers):
    # ONNX Runtime's own refuses fewer tokens than sequences, and 1.31 has none.
    arrays = list(operands(dtype, lengths=(0, 1, 0)).values())
    model, feeds = make_one_node(arrays)
    assert_matches(run(load(model, providers=providers), feeds), reference(*arrays)[:2])
    with pytest.raises(Exception, match="total_tokens|NOT_IMPLEMENTED|not a regis"):
        run(load(model, make_options(with_ccv=False)), feeds)


def test_many_work_items_on_the_sessions_threads():
    arrays = list(operands(lengths=(900, 1), channels=2100).values())
    assert_matches(run_node(arrays), reference(*arrays)[:2])


def test_the_sessions_flushing_of_denormals_changes_no_bit():
    # ONNX Runtime leaves the mode set on the thread that made the session.
    code = """
        import numpy as np
        from onnx_models import load, make_one_node, make_options, run
        from support import operands

        call = operands(lengths=(900, 1), channels=2100) | {"bias": None}
        call["weight"] *= np.float32(1e-39)
        model, feeds = make_one_node(list(call.values()))
        options = make_options()
        options.add_session_config_entry("session.set_denormal_as_zero", "{}")
        print(run(load(model, options), feeds)[0].view(np.uint32).sum())
    """
    kept, flushed = (run_python(code.replace("{}", mode)) for mode in "01")
    assert kept == flushed != "0"


@pytest.mark.parametrize("outputs", [["y", "s"], ["y", "s", ""], ["y", "s", "u"]])
@pytest.mark.parametrize("capacity", [0, 3])
@pytest.mark.parametrize("has_bias", [False, True])
@pytest.mark.slow
def test_optional_operands(outputs, capacity, has_bias):
    call = operands() | ({} if has_bias else {"bias": None})
    arrays = [*call.values(), COUNTS if capacity else None]
    results = run_node(arrays, outputs, shaped=True, state_update_capacity=capacity)
    expected = reference(*arrays, state_update_capacity=capacity)
    assert_matches(results, expected[: 3 if "u" in outputs else 2])


@pytest.mark.parametrize(("lengths", "taps"), [((0, 0), 4), ((3, 2), 1)])
def test_empty_tensors(lengths, taps):
    arrays = list(operands(lengths=lengths, taps=taps).values())
    assert_matches(run_node(arrays, OUTPUTS), reference(*arrays))


def test_one_session_takes_any_sizes_that_its_model_leaves_open():
    session = load(make_one_node(list(operands().values()))[0])
    for sizes in [{}, {"taps": 2}, {"channels": 1}, {"lengths": (1,)}]:
        arrays = list(operands(**sizes).values())
        assert_matches(run(session, make_one_node(arrays)[1]), reference(*arrays)[:2])


def test_a_state_bound_as_input_and_output_is_updated_in_place():
    arrays = list(operands().values())
    expected = reference(*arrays)[:2]
    model, feeds = make_one_node(arrays)
    session, state = load(model), arrays[4]
    binding = session.io_binding()
    for name, array in feeds.items():
        binding.bind_cpu_input(name, array)
    binding.bind_output("y")
    binding.bind_output("final", "cpu", 0, np.float32, state.shape, state.ctypes.data)
    session.run_with_iobinding(binding)
    assert_matches([binding.copy_outputs_to_cpu()[0], state], expected)


def test_a_node_in_a_branch():
    arrays = list(operands(lengths=(0, 1, 0)).values())
    inner, feeds = make_one_node(arrays)
    branch = helper.make_graph(inner.graph.node, "branch", [], inner.graph.output)
    choice = helper.make_node(
        "If", ["on"], ["a", "b"], then_branch=branch, else_branch=branch
    )
    inputs = [*inner.graph.input, declare("on", bool, [])]
    model = make_model([choice], inputs, [declare(n, np.float32) for n in "ab"])
    results = load(model).run(None, feeds | {"on": np.array(True)})
    assert_matches(results, reference(*arrays)[:2])


def test_a_kernel_is_built_once_and_before_the_first_run(tmp_path):
    code = """
        import gc, os, pathlib
        from onnx_models import load, make_one_node, run
        from support import operands

        def take_kernels():
            files = pathlib.Path(os.environ["CCV_CACHE_DIR"]).glob("llvmcache-*")
            return len([file.unlink() for file in list(files)])

        for _ in range(2):
            model, _ = make_one_node(list(operands().values()), ["y", "s", "u"])
            for _ in range(3):
                model.graph.input[1].type.tensor_type.shape.dim.add()
            model.graph.input[1].type.tensor_type.shape.dim[2].dim_value = 4
            session = load(model)
            print(take_kernels(), end=" ")
            for sizes in [{}, {"channels": 1}, {"lengths": (1,)}, {"lengths": (0,)}]:
                run(session, make_one_node(list(operands(**sizes).values()))[1])
            print(take_kernels(), end=" ")
            del session
            gc.collect()
    """
    assert run_python(code, CCV_CACHE_DIR=tmp_path) == "1 0 0 0"


@pytest.mark.parametrize("shaped", [False, True])
@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"activation": "relu"}, "C8: activation"),
        ({"activation": ""}, "C8: activation"),
        ({"activation": "silu\0x"}, "C8: activation"),
        ({"activation": "silu" * 99}, "C8: activation"),
        ({"dilation": 70_000}, "dilation"),
        ({"dilation": 2**62}, "dilation"),
        ({"state_update_capacity": 1}, "C6: capture_count"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_node_that_ccv_would_refuse_is_left_alone(attributes, message, shaped):
    model, _ = make_one_node(list(operands().values()), shaped=shaped, **attributes)
    assert message in find_obstacle(model)


@pytest.mark.parametrize(
    "attributes",
    [
        {"activation": "relu"},
        {"activation": 1},
        {"activation": ["silu"]},
        {"activaton": "silu"},
        {"dilation": 0},
        {"dilation": -(2**63)},
        {"dilation": 1.0},
        {"dilation": [1]},
        {"state_update_capacity": 9},
        {"state_update_capacity": -1},
        {"state_update_capacity": 2**62},
        {"group_size": 1.0},
    ],
    ids=str,
)
def test_a_bad_attribute_is_refused_with_its_session(attributes):
    model, _ = make_one_node(list(operands().values()), **attributes)
    # ONNX Runtime 1.31 has no kernel that could say more.
    with pytest.raises(Exception, match=f"{next(iter(attributes))}|NOT_IMPLEMENTED"):
        load(model)


needs_dynamic_mode = pytest.mark.skipif(
    VERSION < (1, 32), reason="its schema has no dynamic mode"
)


def list_dynamic_inputs(call):
    *arrays, deltas, mask, _, _ = call.values()
    return [*arrays, None, deltas, mask]


@needs_dynamic_mode
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shaped", [False, True])
def test_the_dynamic_mode_gives_the_bits_of_its_formula(dtype, shaped):
    call = dynamic_operands(dtype)
    found = run_node(
        list_dynamic_inputs(call), shaped=shaped, group_size=4, delta_offset=1
    )
    assert [a.tobytes() for a in found] == [
        a.tobytes() for a in dynamic_reference(**call)
    ]


@needs_dynamic_mode
@pytest.mark.parametrize(
    "attributes",
    [{"group_size": 0}, {"group_size": 7}, {"delta_offset": 3}, {"activation": "silu"}],
    ids=str,
)
def test_a_broken_dynamic_mode_is_refused_by_name(attributes):
    arrays = list_dynamic_inputs(dynamic_operands())
    model, feeds = make_one_node(arrays, **{"group_size": 4} | attributes)
    with pytest.raises(Exception, match=f"{next(iter(attributes))}|CUDA"):
        run(load(model), feeds)


@needs_dynamic_mode
def test_the_dynamic_modes_defaults_may_be_spelt_out():
    arrays = list(operands().values())
    results = run_node([*arrays, None, None, None], group_size=1, delta_offset=0)
    assert_matches(results, reference(*arrays)[:2])


@pytest.mark.parametrize(
    ("name", "array", "message"),
    [
        ("input", noise(76), "C1: input"),
        ("input", noise(1, 1, 76, 37), "C1: input"),
        ("input", np.empty((0, 2**40), np.float32), "C2: weight"),
        ("weight", noise(37, 4), "C2: weight"),
        ("cumulative_sequence_length", np.int32([]), "C3: offsets"),
        ("bias", noise(36), "C4: bias"),
        ("initial_state", noise(4, 37, 2), "C5: initial_state"),
        ("initial_state", noise(1, 4, 37, 3), "C5: initial_state"),
        ("initial_state", np.empty((2**40, 37, 0), np.float32), "C5: initial_state"),
        ("cumulative_sequence_length", np.int32([0, 99, 5, 6, 76]), "R2: offsets"),
    ],
)
def test_a_bad_input_is_refused_and_the_session_goes_on(name, array, message):
    good = [*operands().values(), COUNTS]
    model, feeds = make_one_node(good, OUTPUTS, state_update_capacity=3)
    session = load(model)
    bad = [*(operands() | {name: array}).values(), COUNTS]
    with pytest.raises(Exception, match=message):
        run(session, make_one_node(bad)[1])
    assert_matches(run(session, feeds), reference(*good, state_update_capacity=3))
