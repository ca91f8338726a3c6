"""What DLPack leaves unsaid about arrays that are neither NumPy's nor PyTorch's."""

import sys
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import ml_dtypes
import numpy as np

# By CcvType.
_DTYPES = {1: np.float32, 2: np.float16, 3: ml_dtypes.bfloat16, 4: np.int32, 5: bool}

_is_immutable_by_type: dict[type, bool] = {}


def _find_library(array: Any) -> Any:
    if hasattr(array, "__array_namespace__"):
        return array.__array_namespace__()
    package = sys.modules.get(type(array).__module__.partition(".")[0])
    return package if hasattr(package, "from_dlpack") else None


def _require_library(array: Any) -> Any:
    if library := _find_library(array):
        return library
    raise TypeError(
        f"cannot create arrays of type {type(array).__name__} on a GPU; "
        "pass an initial state, and an array for each result"
    )


def _select_device(array: Any) -> AbstractContextManager[Any]:
    """CuPy allocates on its current device, and has a current stream for each."""
    device = getattr(array, "device", None)
    return device if isinstance(device, AbstractContextManager) else nullcontext()


def _call_on_device(function: Any, like: Any, *args: Any, **kwargs: Any) -> Any:
    with _select_device(like):
        try:
            return function(*args, **kwargs, device=like.device)
        except (AttributeError, TypeError):
            # The library is older than the array API standard.
            return function(*args, **kwargs)


def _refuses_assignment(array: Any) -> bool:
    try:
        nothing = array[:0, ...]
    except (IndexError, NotImplementedError, TypeError):
        # An object that only exports memory is as writable as it says.
        return False
    try:
        array[:0, ...] = nothing
    except TypeError:
        return True
    except ValueError:
        # This one array is read-only, which it says when it is exported.
        pass
    return False


def is_immutable(array: Any) -> bool:
    """Whether no array of this type may change. The standard has no way to ask."""
    kind = type(array)
    if kind not in _is_immutable_by_type:
        _is_immutable_by_type[kind] = _refuses_assignment(array)
    return _is_immutable_by_type[kind]


def find_stream(array: Any) -> int | None:
    """Returns the stream that the array's library works on, if it says."""
    with _select_device(array):
        interface = getattr(array, "__cuda_array_interface__", {})
    stream = interface.get("stream")
    return None if stream is None else int(stream)


def export(array: Any, stream: int) -> Any:
    with _select_device(array):
        try:
            # Only this version can say that an array is read-only.
            return array.__dlpack__(stream=stream, max_version=(1, 0))
        except TypeError:
            return array.__dlpack__(stream=stream)


def create(function: str, like: Any, shape: tuple[int, ...]) -> Any:
    make = getattr(_require_library(like), function)
    return _call_on_device(make, like, shape, dtype=like.dtype)


def allocate_on_host(shape: tuple[int, ...], dtype: int, is_transposed: bool) -> Any:
    if not is_transposed:
        return np.empty(shape, _DTYPES[dtype])
    swapped = (*shape[:-2], shape[-1], shape[-2])
    return np.empty(swapped, _DTYPES[dtype]).swapaxes(-1, -2)


def adopt_from_host(like: Any, result: Any) -> Any:
    """Hands a NumPy result to the library of `like`, if that can be found."""
    library = _find_library(like)
    if library is None:
        return result
    if hasattr(library, "asarray"):
        return _call_on_device(library.asarray, like, result)
    return library.from_dlpack(result)


def adopt_from_gpu(like: Any, result: Any) -> Any:
    return _require_library(like).from_dlpack(result)
