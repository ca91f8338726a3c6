"""The CPU kernel of com.microsoft.VarlenCausalConvWithState, for ONNX Runtime."""

from pathlib import Path

from ccv import _native

__all__ = ["library_path"]


def library_path() -> str:
    """Returns the path to give to SessionOptions.register_custom_ops_library."""
    return str(Path(_native.__file__).parent / "lib" / "libccv_onnxruntime.so")
