"""The import of CausalConvWithState, with the attributes of ONNX Runtime 1.32.

Only its CUDA kernel takes them. So the oracles are its schema, a formula, and its CPU
kernel on the plain node that computes the same values.
"""

import itertools
import re

import ml_dtypes
import numpy as np
import pytest
from dense_nodes import OP, draw, formula, get_state_axes, infer_shapes, spell_function
from functions import call, refuse, run_tool
from onnx_models import run_node
from support import assert_matches, noise

pytestmark = pytest.mark.slow

TUNED = ["--target=cpu", "--target=cuda"]
everywhere = pytest.mark.parametrize("backend", [*TUNED, "--pipeline=portable"])
LAST = {"channels_last": 1}


def combine(*choices):
    """Returns each union of one dictionary from each list."""
    return [
        {key: value for part in parts for key, value in part.items()}
        for parts in itertools.product(*choices)
    ]


def each(name, *values):
    return [{name: value} for value in values]


def describe(value):
    if isinstance(value, dict):
        return ",".join(f"{key}={value}" for key, value in value.items())
    return None


def check(folder, backend, cases):
    """Runs one function with a node for each case, and returns their results."""
    expected = [formula(arrays, attributes) for arrays, attributes, _ in cases]
    nodes = [
        (arrays, attributes, [result.shape for result in results], is_dynamic)
        for (arrays, attributes, is_dynamic), results in zip(
            cases, expected, strict=True
        )
    ]
    source = spell_function(nodes)
    inputs = [array for arrays, _, _ in cases for array in arrays if array is not None]
    found = iter(call(folder, source, inputs, sum(map(len, expected)), backend))
    grouped = [[next(found) for _ in results] for results in expected]
    for results, exact in zip(grouped, expected, strict=True):
        assert results[0].shape == exact[0].shape
        assert_matches(results, exact)
    return grouped


def run_plain(arrays, **attributes):
    """ONNX Runtime's CPU kernel, which is for f32 alone."""
    wide = [np.ascontiguousarray(array, np.float32) for array in arrays]
    results = run_node(wide, op=OP, with_ccv=False, **attributes)
    return [result.astype(np.float64) for result in results]


EXTENDED = combine(
    [LAST],
    [{}, {"input_channels": 37}, {"input_channels": 37, "input_channel_offset": 5}],
    [{}, *each("state_channels_last", 0, 1)],
    [{}, {"state_length": 5}],
    [{}, {"state_update_capacity": 3}],
)


@everywhere
@pytest.mark.parametrize("attributes", EXTENDED, ids=describe)
def test_extended_attributes(attributes, backend, tmp_path):
    attributes = attributes | {"activation": "silu"}
    cases = [
        (draw(attributes, 3, 2), attributes, False),
        (draw(attributes, 2, 70), attributes, True),
    ]
    for (arrays, _, _), results in zip(
        cases, check(tmp_path, backend, cases), strict=True
    ):
        x, weight, bias, past = arrays
        output, present = results[:2]
        x = x[..., attributes.get("input_channel_offset", 0) :][..., : len(weight)]
        past, present = (
            state.transpose(get_state_axes(attributes)).mT for state in (past, present)
        )
        plain = run_plain([x, weight, bias, past[:, -3:]], activation="silu", **LAST)
        assert_matches([output, present[:, -3:]], plain)


@everywhere
@pytest.mark.parametrize("window", [1, 3, 8])
@pytest.mark.parametrize(
    ("layout", "width"), [({}, (43,)), (LAST, (43,)), (LAST, (2, 19))], ids=str
)
def test_a_window_holds_the_state_after_each_prefix(
    layout, width, window, backend, tmp_path
):
    attributes = layout | {"activation": "silu", "state_window": window}
    cases = [
        (draw(attributes, 2, length, width=width), attributes, is_dynamic)
        for length, is_dynamic in [(2, False), (1, True), (3, True), (70, True)]
    ]
    axis = 1 if layout else 2
    for (arrays, _, _), (output, slots) in zip(
        cases, check(tmp_path, backend, cases), strict=True
    ):
        x, weight, bias, past = arrays
        for slot, length in zip(slots[::-1], range(x.shape[axis], 0, -1), strict=False):
            prefix = [x.take(range(length), axis), weight, bias, past[-1]]
            plain = run_plain(prefix, activation="silu", **layout)
            assert_matches([output.take(range(length), axis), slot], plain)


EVERYTHING = LAST | {
    "input_channels": 37,
    "input_channel_offset": 5,
    "state_channels_last": 0,
    "state_length": 9,
    "state_update_capacity": 8,
}
FEATURES = [
    EVERYTHING,
    EVERYTHING | {"state_channels_last": 1},
    {"state_window": 4},
    {"state_window": 4} | LAST,
]


@everywhere
@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("attributes", FEATURES, ids=describe)
def test_narrow_types_with_a_dilation(attributes, dtype, backend, tmp_path):
    attributes = attributes | {"dilation": 2}
    cases = [(draw(attributes, 2, n, dtype), attributes, n != 3) for n in (1, 3, 21)]
    check(tmp_path, backend, cases)


@everywhere
@pytest.mark.parametrize("is_dynamic", [False, True])
@pytest.mark.parametrize("attributes", [{}, LAST, *FEATURES], ids=describe)
def test_edges(attributes, is_dynamic, backend, tmp_path):
    cases = [
        [*draw(attributes, 2, 2)[:2], None, None],
        draw(attributes, 2, 0),
        draw(attributes, 1, 1),
        draw(attributes, 1, 12),
        draw(attributes, 2, 3, taps=1),
        draw(attributes, 2, 3, taps=2),
    ]
    check(tmp_path, backend, [(arrays, attributes, is_dynamic) for arrays in cases])


@everywhere
@pytest.mark.parametrize("attributes", [{}, LAST], ids=describe)
def test_any_number_of_empty_sequences(attributes, backend, tmp_path):
    arrays = draw(attributes, 2, 0)
    expected = formula(arrays, attributes)
    source = spell_function([(arrays, attributes, [r.shape for r in expected], False)])
    source = source.replace("<2x", "<?x")
    assert_matches(call(tmp_path, source, arrays, 2, backend), expected)


@everywhere
def test_the_least_values(backend, tmp_path):
    cases = [
        (LAST | {"state_length": 3}, 4),
        (LAST | {"state_length": 1}, 1),
        (LAST | {"state_channels_last": 0}, 1),
        (LAST | {"state_update_capacity": 1}, 4),
        (LAST | {"input_channels": 1, "input_channel_offset": 42}, 4),
        (LAST | {"input_channels": 43}, 4),
    ]
    check(tmp_path, backend, [(draw(a, 2, 3, taps=k), a, False) for a, k in cases])


@pytest.mark.parametrize("backend", TUNED)
@pytest.mark.parametrize("attributes", FEATURES, ids=describe)
def test_dynamic_sizes_that_disagree_are_errors(attributes, backend, tmp_path):
    arrays = draw(attributes, 2, 3)
    shapes = [result.shape for result in formula(arrays, attributes)]
    source = spell_function([(arrays, attributes, shapes, True)])
    x, weight, bias, past = arrays
    for axis in range(past.ndim):
        longer = np.concatenate([past, past], axis)
        said = refuse(tmp_path, source, [x, weight, bias, longer], 1, backend)
        assert "argument 3" in said
    if "input_channels" in attributes:
        said = refuse(tmp_path, source, [x[..., :41], weight, bias, past], 1, backend)
        assert "argument 0" in said


def test_accepts_and_infers_what_the_schema_does():
    options = combine(
        each("state_window", 0, 2),
        each("input_channels", 0, 37),
        each("input_channel_offset", 0, 6, 7),
        each("state_channels_last", -1, 0, 1),
        each("state_length", 0, 2, 5),
        each("state_update_capacity", 0, 8),
    )
    for name in options[0]:
        options += [options[0] | {name: value} for value in (-2, 9, 2**31)]
    layouts = [({}, (43,)), (LAST, (43,)), (LAST, (1, 43))]
    sources, refusals = [], []
    for option, (layout, width), count in itertools.product(options, layouts, (2, 3)):
        attributes = option | layout
        channels = 37 if option["input_channels"] == 37 else 43
        arrays = [draw(layout, 2, 5, width=width)[0], noise(channels, 1, 4)]
        shapes = infer_shapes(arrays, attributes, count)
        refusals.append(shapes is None)
        shapes = shapes or [("?",) * 3] * count
        sources.append(spell_function([(arrays, attributes, shapes, False)]))

    marker = "\n// -----\n"
    output, errors = run_tool(
        "ccv-opt",
        "--convert-onnx-to-ccv",
        "--split-input-file",
        text=marker.join(sources),
    )
    for source, is_refused, result in zip(
        sources, refusals, output.split(marker), strict=True
    ):
        assert ("onnx.Custom" in result) == is_refused, source
    reasons = re.findall(r"remark: not converted to ccv: (.*)", errors)
    assert 0 < len(reasons) == sum(refusals) < len(sources)
    for reason in reasons:
        assert any(name in reason for name in options[0]), reason
