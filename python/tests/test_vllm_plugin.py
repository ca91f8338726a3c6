"""The plug-in, on a mock of the few modules of vLLM that it touches."""

import importlib
import importlib.metadata
import sys

import pytest
from support import run_python

import ccv.vllm

KERNELS = "vllm.model_executor.layers.mamba.ops.causal_conv1d"
MODEL = f"from {KERNELS} import causal_conv1d_fn, causal_conv1d_update"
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
    KERNELS: "def causal_conv1d_fn(): ...\ndef causal_conv1d_update(): ...",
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


@pytest.mark.parametrize("kind", ["cuda", "cpu"])
def test_models_get_the_functions_whenever_they_are_imported(kind):
    importlib.import_module("vllm.platforms").current_platform.kind = kind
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
        import sys, ccv._vllm_plugin
        ccv._vllm_plugin.register()
        print("torch" in sys.modules)
    """
    assert run_python(code, VLLM_PLUGINS="another") == "False"


@pytest.mark.parametrize(
    ("attribute", "value", "message"),
    [
        ("vllm.__version__", "0.36.0", "found 0.36.0"),
        ("vllm.__version__", "0.350.0", "found 0.350.0"),
        ("vllm.platforms.current_platform.kind", "rocm", "NVIDIA"),
        ("vllm.platforms.current_platform.capability", 75, "sm_80"),
    ],
)
def test_warns_where_ccv_cannot_serve(attribute, value, message, monkeypatch):
    monkeypatch.setattr(attribute, value)
    with pytest.warns(UserWarning, match=message):
        load_plugin()
    assert find_owners("vllm.late_model") == {KERNELS}
