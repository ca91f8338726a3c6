"""The tuner. docs/tuning.md describes it."""

import sys
from collections.abc import Callable
from typing import NamedTuple

from ccv._control import bind


class Tuning(NamedTuple):
    """The schedule that was kept, and what one call takes with it and by default."""

    schedule: str
    seconds: float
    default_seconds: float
    # Whether later processes will find it in the cache folder.
    on_disk: bool


def tune(
    op: Callable[..., object],
    /,
    *args: object,
    time_limit: float = 60,
    progress: bool = True,
    **kwargs: object,
) -> Tuning:
    """Finds the fastest schedule for `op(*args, **kwargs)`, and keeps it.

    It works on copies, so no argument is written, and no later result changes a bit.
    The winner serves every call of the same kernel and phase: decode, or prefill.
    `time_limit` is in seconds, and `progress` is shown on standard error.
    """
    if not time_limit >= 0:
        raise ValueError(f"time_limit: expected 0 or more seconds, found {time_limit}")
    native, arguments = bind(op, args, kwargs)
    shown = ""

    def show(done: int, total: int) -> None:
        nonlocal shown
        line = f"ccv.tune: schedule {min(done + 1, total)} of {total}"
        if progress and line != shown:
            shown = line
            print(f"\r{line}", end="", file=sys.stderr, flush=True)

    try:
        return Tuning(*native.tune(arguments, float(time_limit), show))
    finally:
        if shown:
            print(file=sys.stderr)
