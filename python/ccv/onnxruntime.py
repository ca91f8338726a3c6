"""Has ONNX Runtime run its causal convolutions on ccv."""

import ctypes
import threading
from pathlib import Path
from typing import Any

from ccv import _log, _native

__all__ = ["enable", "library_path"]

_PROVIDER = "CcvExecutionProvider"
_MARK = "ccv.enabled"
_lock = threading.Lock()


def _write_log(is_warning: int, text: bytes) -> None:
    write = _log.warn_once if is_warning else _log.note
    write(text.decode(errors="replace"))


_SINK = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_char_p)(_write_log)


def library_path() -> str:
    """Returns the path of the execution provider, for a host that loads it itself."""
    path = Path(_native.__file__).parent / "lib" / "libccv_onnxruntime.so"
    if not path.exists():
        raise RuntimeError(
            "this ccv has no execution provider, since its build found no headers of "
            "ONNX Runtime: install it again with ONNXRUNTIME_ROOT set"
        )
    return str(path)


def _find_devices() -> list[Any]:
    import onnxruntime

    def list_ours() -> list[Any]:
        return [d for d in onnxruntime.get_ep_devices() if d.ep_name == _PROVIDER]

    with _lock:
        if not list_ours():
            onnxruntime.register_execution_provider_library(_PROVIDER, library_path())
        return list_ours()[:1]


def enable(session_options: Any) -> None:
    """Adds ccv's execution provider to an `onnxruntime.SessionOptions`.

    Give the session no `providers`, since that list replaces those of its options.
    """
    try:
        # A session fails if its options have a provider twice.
        session_options.get_session_config_entry(_MARK)
    except RuntimeError:
        session_options.add_provider_for_devices(_find_devices(), {})
        session_options.add_session_config_entry(_MARK, "1")
        ctypes.CDLL(library_path()).ccvSetProviderLog(_SINK)
