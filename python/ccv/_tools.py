"""The commands that the wheel installs."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

from ccv import _native


def _become(tool: str) -> NoReturn:
    # Python ignores this signal, and the tool would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    path = Path(_native.__file__).parent / "bin" / tool
    os.execv(path, [str(path), *sys.argv[1:]])


def run_compile() -> NoReturn:
    _become("ccv-compile")


def run_opt() -> NoReturn:
    _become("ccv-opt")


def run_run() -> NoReturn:
    _become("ccv-run")
