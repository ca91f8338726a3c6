"""The plug-in, on a mock of the few modules of vLLM that it touches.

check_vllm_layers.py has it under a real vLLM.
"""

import importlib
import importlib.metadata
import sys
import types

import pytest
import torch
from support import run_python, watch_log
from torch_support import assert_identical, integers
from vllm_support import C, draw, make_cache, plain_pass

import ccv.vllm

KERNELS = "vllm.model_executor.layers.mamba.ops.causal_conv1d"
CPU_KERNELS = "vllm.model_executor.layers.mamba.ops.cpu.causal_conv1d"
MODEL = f"from {KERNELS} import causal_conv1d_fn, causal_conv1d_update"
FN = """x, weight, bias, conv_states, query_start_loc, cache_indices=None,
    has_initial_state=None, activation="silu", pad_slot_id=-1"""
UPDATE = "x, conv_state, weight, bias=None, activation=None"
GPU_FUNCTIONS = f"""
def causal_conv1d_fn({FN}, null_block_id=0, metadata=None, validate_data=False): ...
def causal_conv1d_update({UPDATE}, conv_state_indices=None, num_accepted_tokens=None,
    query_start_loc=None, max_query_len=-1, null_block_id=0, validate_data=False,
    out=None,): ...
from vllm.platforms import current_platform
if current_platform.is_cpu():
    from {CPU_KERNELS} import causal_conv1d_fn_cpu as causal_conv1d_fn
    from {CPU_KERNELS} import causal_conv1d_update_cpu as causal_conv1d_update
"""
CPU_FUNCTIONS = f"""
def causal_conv1d_fn_cpu({FN}, **kwargs): return "vLLM's"
def causal_conv1d_update_cpu({UPDATE}, conv_state_indices=None, query_start_loc=None,
    pad_slot_id=None, **kwargs): return "vLLM's"
def causal_conv1d_update_torch({UPDATE}): return "vLLM's"
"""
CPU_OPS = """
def causal_conv1d_fwd_cpu(x, weight, bias, conv_states, query_start_loc, cache_indices,
    has_initial_state, silu_activation, is_weight_packed): return "vLLM's"
def causal_conv1d_update_cpu(x, conv_states, weight, bias, silu_activation,
    conv_state_indices, is_weight_packed, num_accepted_tokens=None): return "vLLM's"
"""
CONTEXT = """
import types
no_compile_layers = {}
def is_forward_context_available(): return True
def get_forward_context(): return types.SimpleNamespace(**globals())
"""
PLATFORMS = """
class current_platform:
    kind, capability = "cuda", 90
    is_cpu = classmethod(lambda cls: cls.kind == "cpu")
    is_cuda = classmethod(lambda cls: cls.kind == "cuda")
    has_device_capability = classmethod(lambda cls, least: cls.capability >= least)
"""
SOURCES = {
    "vllm.__init__": "__version__ = '0.35.0'",
    "vllm.platforms": PLATFORMS,
    KERNELS: GPU_FUNCTIONS,
    CPU_KERNELS: CPU_FUNCTIONS,
    "vllm._cpu_ops": CPU_OPS,
    "vllm.forward_context": CONTEXT,
    "vllm.qwen": f"from {CPU_KERNELS} import causal_conv1d_fn_cpu as convolve",
    "vllm.early_model": MODEL,
    "vllm.late_model": MODEL,
    "vllm.other_kernels": "def causal_conv1d_fn(): ...",
}


@pytest.fixture(autouse=True)
def mock_vllm(tmp_path, monkeypatch):
    for name, source in SOURCES.items():
        path = tmp_path / f"{name.replace('.', '/')}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("VLLM_PLUGINS", "another,ccv")
    yield
    for name in [name for name in sys.modules if name.partition(".")[0] == "vllm"]:
        del sys.modules[name]


def load_plugin():
    (entry,) = importlib.metadata.entry_points(group="vllm.general_plugins", name="ccv")
    entry.load()()


def find_owners(name):
    module = importlib.import_module(name)
    return {getattr(module, name).__module__ for name in ccv.vllm.__all__}


@pytest.mark.parametrize("version", ["0.35.0", "0.36.0+cpu", "1.2.0rc1"])
def test_models_get_the_functions_whenever_they_are_imported(version):
    importlib.import_module("vllm").__version__ = version
    other = importlib.import_module("vllm.other_kernels")
    assert find_owners("vllm.early_model") == {KERNELS}
    for _ in range(2):
        load_plugin()
        for name in (KERNELS, "vllm.early_model", "vllm.late_model"):
            assert find_owners(name) == {"ccv.vllm"}
    assert other.causal_conv1d_fn.__module__ == "vllm.other_kernels"


def test_no_model_needs_to_be_imported_first():
    load_plugin()
    assert find_owners("vllm.late_model") == {"ccv.vllm"}


@pytest.mark.parametrize("plugins", [None, "", "another,not_ccv"])
def test_does_nothing_unless_it_is_named(plugins, monkeypatch):
    monkeypatch.delenv("VLLM_PLUGINS")
    if plugins is not None:
        monkeypatch.setenv("VLLM_PLUGINS", plugins)
    load_plugin()
    assert "vllm" not in sys.modules
    assert find_owners("vllm.late_model") == {KERNELS}


def test_imports_no_pytorch_unless_it_is_named():
    code = """
        import sys, ccv._vllm._plugin
        ccv._vllm._plugin.register()
        print("torch" in sys.modules)
    """
    assert run_python(code, VLLM_PLUGINS="another") == "False"


@pytest.mark.parametrize(
    ("attribute", "value", "message"),
    [
        ("vllm.__version__", "0.34.1", "found 0.34.1"),
        ("vllm.__version__", "0.4.0", "found 0.4.0"),
        ("vllm.platforms.current_platform.kind", "rocm", "NVIDIA"),
        ("vllm.platforms.current_platform.capability", 75, "sm_80"),
    ],
)
def test_warns_where_ccv_cannot_serve(attribute, value, message, monkeypatch):
    monkeypatch.setattr(attribute, value)
    with pytest.warns(UserWarning, match=message):
        load_plugin()
    assert find_owners("vllm.late_model") == {KERNELS}


def edit_kernels(folder, old, new):
    path = folder / f"{KERNELS.replace('.', '/')}.py"
    path.write_text(GPU_FUNCTIONS.replace(old, new, 1))


@pytest.mark.filterwarnings("error")
def test_the_signature_of_0_36_is_known(tmp_path):
    edit_kernels(tmp_path, "out=None,", "out=None, enable_pdl=False")
    with watch_log() as records:
        load_plugin()
    assert [record.getMessage() for record in records] == [
        f"ccv has replaced {KERNELS}.{name}" for name in ccv.vllm.__all__
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "out=None,",
            "out=None, parents=None",
            "enable_pdl=False, where it has parents",
        ),
        ("=False): ...", "=False, ends=None): ...", "no more parameters, .* ends"),
        ("null_block_id=0", "null_block_id=-1", "=0, where it has null_block_id=-1"),
        ("weight, bias,", "bias, weight,", "weight, where it has bias"),
        ("def causal_conv1d_update", "def step", "causal_conv1d_update, which is miss"),
    ],
)
def test_another_signature_is_named_and_nothing_changes(old, new, message, tmp_path):
    edit_kernels(tmp_path, old, new)
    with pytest.warns(UserWarning, match=message):
        load_plugin()
    assert importlib.import_module(KERNELS).causal_conv1d_fn.__module__ == KERNELS


@pytest.fixture
def on_cpu():
    """Gives the modules of the CPU's functions, with the plug-in loaded twice."""
    importlib.import_module("vllm.platforms").current_platform.kind = "cpu"
    importlib.import_module("vllm.qwen")
    for _ in range(2):
        load_plugin()
    return map(importlib.import_module, (CPU_KERNELS, "vllm._cpu_ops"))


def test_on_a_cpu_slot_0_is_padding_only_in_an_update(on_cpu):
    kernels, _ = on_cpu
    weight, cache, x = draw(C, 4), make_cache(2, 3), draw(5, C)
    prefill = importlib.import_module("vllm.qwen").convolve
    y = prefill(x.T, weight, None, cache, integers(0, 5), integers(0), metadata=None)
    assert_identical((y.T, cache[0]), plain_pass(x, weight))

    step, before = x[:2].clone(), cache.clone()
    y = kernels.causal_conv1d_update_cpu(
        step, cache, weight, None, "silu", integers(0, 1)
    )
    assert_identical((y[1:], cache[1]), plain_pass(x[1:2], weight, None, before[1]))
    assert_identical((step, cache[0]), (x[:2], before[0]))


def test_lfm2s_update_on_arm(on_cpu):
    kernels, _ = on_cpu
    weight, state, x = draw(C, 3), draw(1, C, 2), draw(1, C)
    expected = plain_pass(x, weight, None, state[0], activation=None)
    y = kernels.causal_conv1d_update_torch(x[..., None], state, weight)
    assert_identical((y[..., 0], state[0]), expected)


def test_a_packed_weight_is_read_from_its_layers_copy(on_cpu):
    _, ops = on_cpu
    weight, cache, x = draw(C, 4), make_cache(2, 5), draw(9, C)
    conv = torch.nn.Module()
    conv.weight, conv._cpu_unpacked_conv_weight = weight.flip(0), weight
    layers = importlib.import_module("vllm.forward_context").no_compile_layers
    layers |= {"attention": object(), "gdn": types.SimpleNamespace(conv1d=conv)}

    slots = integers(1)
    prompt = ops.causal_conv1d_fwd_cpu(
        x[:5].T, conv.weight, None, cache, integers(0, 5), slots, None, True, True
    )
    token = ops.causal_conv1d_update_cpu(
        x[5:6], cache, conv.weight, None, True, slots, True
    )
    drafts = ops.causal_conv1d_update_cpu(
        x[None, 6:], cache, conv.weight, None, True, slots, True, integers(1)
    )
    assert_identical(torch.cat([prompt.T, token, drafts[0]]), plain_pass(x, weight)[0])
    assert_identical(cache[1], x[4:].T)


def test_a_call_that_ccv_cannot_read_goes_to_vllm(on_cpu):
    kernels, ops = on_cpu
    weight, cache, x = draw(C, 4), make_cache(2, 3), draw(1, C)
    with watch_log() as records:
        results = {
            result
            for _ in range(2)
            for result in (
                kernels.causal_conv1d_update_cpu(x, cache, weight, parents=None),
                ops.causal_conv1d_update_cpu(x, cache, weight, None, True, None, True),
            )
        }
    assert results == {"vLLM's"}
    unknown, packed = (record.getMessage() for record in records)
    assert "its argument parents" in unknown and "its weight is packed" in packed
