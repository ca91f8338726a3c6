"""Results for DLPack arrays that are neither NumPy's nor PyTorch's."""

import sys
from typing import Any

import ml_dtypes
import numpy as np

# By CcvType.
_DTYPES = {1: np.float32, 2: np.float16, 3: ml_dtypes.bfloat16, 4: np.int32, 5: bool}


def _find_library(array: Any) -> Any:
    if hasattr(array, "__array_namespace__"):
        return array.__array_namespace__()
    package = sys.modules.get(type(array).__module__.partition(".")[0])
    return package if hasattr(package, "from_dlpack") else None


def allocate(like: Any, shape: tuple[int, ...], dtype: int, on_host: bool) -> Any:
    # A library's own arrays may be immutable, as JAX's are.
    if on_host:
        return np.empty(shape, _DTYPES[dtype])
    library = _find_library(like)
    if library is None:
        raise TypeError(
            f"cannot allocate results of type {type(like).__name__} on a GPU; "
            "pass an array for each result"
        )
    return library.empty(shape, dtype=like.dtype)


def adopt(like: Any, result: Any) -> Any:
    """Hands a NumPy result to the library of `like`, if that can be found."""
    library = _find_library(like)
    return result if library is None else library.asarray(result)
