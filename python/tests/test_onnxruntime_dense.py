"""CausalConvWithState, Microsoft's and ONNX's, on ccv's execution provider."""

import numpy as np
import onnxruntime
import pytest
from dense_nodes import OP, draw, formula
from onnx_models import (
    VERSION,
    find_obstacle,
    load,
    make_one_node,
    make_options,
    run,
    run_node,
)
from support import DTYPES, assert_matches, noise, run_python

import ccv

FORMS = {
    "channels first": {"dilation": 2, "activation": "silu"},
    "channels last": {"channels_last": 1, "dilation": 2, "activation": "swish"},
    "standard": {"domain": "", "activation": "silu"},
}
if VERSION < (1, 32):
    del FORMS["standard"]  # It loads no model of opset 27.
each_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)


def check(arrays, attributes, **keywords):
    found = run_node(arrays, op=OP, **attributes, **keywords)
    assert_matches(found, formula(arrays, attributes))


@each_form
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("length", [1, 37])
def test_each_type(form, dtype, length):
    before = ccv.launch_count()
    check(draw(form, 3, length, dtype), form, constant=[1, 2])
    goes_by_row = length > 1 and not form.get("channels_last")
    assert ccv.launch_count() - before == (3 if goes_by_row else 1)


@each_form
@pytest.mark.parametrize("absent", [{2}, {3}, {2, 3}], ids=str)
@pytest.mark.parametrize("length", [0, 1, 2, 9])
def test_optional_inputs(form, absent, length):
    arrays = [None if i in absent else a for i, a in enumerate(draw(form, 2, length))]
    check(arrays, form, shaped=True)


@each_form
def test_a_list_of_inputs_may_end_early(form):
    x, weight, _, _ = draw(form, 2, 5)
    found = run_node([x, weight], op=OP, **form)
    assert_matches(found, formula([x, weight, None, None], form))


@each_form
@pytest.mark.parametrize(
    ("rows", "taps", "channels"), [(0, 4, 43), (2, 1, 43), (2, 4, 1)]
)
def test_sizes_at_their_edges(form, rows, taps, channels):
    check(draw(form, rows, 5, taps=taps, width=(channels,)), form, constant=[1])


def test_trailing_dimensions_are_the_channels():
    form = FORMS["channels last"]
    check(draw(form, 2, 5, width=(3, 2, 7)), form)


@each_form
def test_onnx_runtimes_own_kernel_agrees(form):
    arrays = draw(form, 2, 300, width=(700,))
    model, feeds = make_one_node(arrays, op=OP, shaped=True, **form)
    theirs = run(load(model, make_options(with_ccv=False)), feeds)
    assert_matches(run(load(model), feeds), [a.astype(float) for a in theirs])


@each_form
@pytest.mark.parametrize("length", [1, 2, 40])
def test_a_state_bound_as_input_and_output_is_updated_in_place(form, length):
    arrays = draw(form, 3, length)
    expected, state = formula(arrays, form), arrays[3]
    model, feeds = make_one_node(arrays, op=OP, **form)
    session = load(model)
    binding = session.io_binding()
    for name, array in feeds.items():
        binding.bind_cpu_input(name, array)
    binding.bind_output("y")
    binding.bind_output("final", "cpu", 0, np.float32, state.shape, state.ctypes.data)
    session.run_with_iobinding(binding)
    assert_matches([binding.copy_outputs_to_cpu()[0], state], expected)


@pytest.mark.parametrize("is_packing_off", [False, True])
def test_a_constant_weight_is_packed_once(is_packing_off):
    arrays = draw({}, 1, 5)
    model, feeds = make_one_node(arrays, op=OP, constant=[1])
    weight, options = arrays[1].copy(), make_options()
    shared = onnxruntime.OrtValue.ortvalue_from_numpy(weight)
    options.add_initializer("in1", shared)
    options.add_session_config_entry(
        "session.disable_prepacking", f"{is_packing_off:d}"
    )
    session = load(model, options)
    weight *= 2
    arrays[1] = weight if is_packing_off else arrays[1]
    assert_matches(run(session, feeds), formula(arrays, {}))


@pytest.mark.slow
def test_prefill_and_decode_are_compiled_with_the_session(tmp_path):
    code = """
        import os, pathlib
        from dense_nodes import OP, draw
        from onnx_models import load, make_one_node, run

        def count_kernels():
            return len(list(pathlib.Path(os.environ["CCV_CACHE_DIR"]).glob("llvm*-*")))

        for form in [{}, {"channels_last": 1}]:
            make = lambda *sizes: make_one_node(
                draw(form, *sizes), op=OP, constant=[1, 2], **form
            )
            session = load(make(1, 1)[0])
            print(count_kernels(), end=" ")
            for sizes in [(1, 1), (3, 1), (1, 2), (2, 50)]:
                run(session, make(*sizes)[1])
            print(count_kernels(), end=" ")
    """
    assert run_python(code, CCV_CACHE_DIR=tmp_path) == "2 2 3 3"


@pytest.mark.parametrize(
    ("position", "array", "message"),
    [
        (0, noise(43, 5), "C1: input"),
        (0, noise(2, 43, 5, 1), "C1: input"),
        (0, np.empty((2, 2**40, 0), np.float32), "C2: weight"),
        (1, noise(43, 4), "C2: weight"),
        (1, noise(43, 2, 4), "C2: weight"),
        (2, noise(42), "C4: bias"),
        (3, noise(1, 43, 3), "C5: past_state"),
        (3, noise(2, 43, 4), "C5: past_state"),
    ],
)
def test_a_bad_input_is_refused_and_the_session_goes_on(position, array, message):
    arrays = draw({}, 2, 5)
    model, feeds = make_one_node(arrays, op=OP)
    session = load(model)
    with pytest.raises(Exception, match=message):
        run(session, feeds | {f"in{position}": array})
    assert_matches(run(session, feeds), formula(arrays, {}))


def test_onnx_runtime_runs_a_kernel_past_ccvs_limit():
    model, feeds = make_one_node(
        [noise(1, 4, 5), noise(4, 1, 1025)], op=OP, shaped=True
    )
    assert "1024" in find_obstacle(model)
    before, plain = ccv.launch_count(), load(model, make_options(with_ccv=False))
    np.testing.assert_equal(run(load(model), feeds), run(plain, feeds))
    assert ccv.launch_count() == before


@pytest.mark.skipif(VERSION < (1, 32), reason="its schema lacks some of these")
@pytest.mark.parametrize(
    "attribute",
    ["input_channels", "state_channels_last", "state_length", "state_window"],
)
def test_the_attributes_for_cuda_are_left_alone(attribute):
    model, _ = make_one_node(draw({}, 1, 1), op=OP, channels_last=1, **{attribute: 1})
    assert f"{attribute}: expected" in find_obstacle(model)


def test_two_spatial_axes_are_left_alone():
    model, _ = make_one_node([noise(1, 4, 5, 6), noise(4, 1, 3, 3)], op=OP, ndim=2)
    assert "ndim: expected 1, found 2" in find_obstacle(model)


def test_an_attribute_that_ccv_does_not_know_is_left_alone():
    # ONNX's checker lets any name pass that begins so.
    model, _ = make_one_node(draw({}, 1, 1), op=OP, **{"__stride": 2})
    assert "__stride: ccv does not know" in find_obstacle(model)
