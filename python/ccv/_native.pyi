from collections.abc import Callable, Sequence
from typing import Any

version: str

class Op:
    def __init__(self, name: str, parameters: Sequence[str], /) -> None: ...
    # There is an argument for each of those parameters. The actions are:
    #   "call"           runs, and returns a list of the results; or returns None if
    #                    the call is one for PyTorch's dispatcher
    #   "call directly"  runs in any case
    #   "compile"        only compiles
    #   a stage's name   returns the kernel's code at that stage
    def __call__(self, action: str, arguments: tuple[object, ...], /) -> Any: ...
    # Returns the fields of a Tuning. What `progress(done, total)` raises cancels it.
    def tune(
        self,
        arguments: tuple[object, ...],
        time_limit: float,
        progress: Callable[[int, int], object],
        /,
    ) -> tuple[str, float, float, bool]: ...

# By parameter: "floats", "integers" or "flags", and dimensions such as ["N", "C"].
def describe_operands() -> dict[str, tuple[str, list[str]]]: ...

# Whether the first is a tensor, and a call on these is more than a call on memory.
def needs_dispatcher(arguments: tuple[object, ...], /) -> bool: ...
def check_status(device: int | None, /) -> None: ...
def count_kernels() -> tuple[int, int]: ...
def set_num_threads(count: int, /) -> None: ...
