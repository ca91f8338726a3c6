"""The schemas of torch.ops.ccv, from the public functions and the two tables."""

import inspect
import typing
from collections.abc import Callable
from typing import Any

from ccv import _native

# An op of PyTorch returns these, and takes no memory for them.
_DESTINATIONS = ("out", "final_state", "state_update")

_ATTRIBUTES = _native.describe_attributes()


def _declare(parameter: inspect.Parameter, position: int) -> str:
    name, default = parameter.name, parameter.default
    if name == "state_pool":
        return f"Tensor(a{position}!) {name}"
    if isinstance(_ATTRIBUTES.get(name), str):
        return f'str {name}="{default}"'
    if parameter.annotation is bool:
        return f"bool {name}={default}"
    kind = "SymInt" if name in _ATTRIBUTES else "Tensor"
    kind += "?" if type(None) in typing.get_args(parameter.annotation) else ""
    return f"{kind} {name}" + ("" if default is parameter.empty else f"={default}")


class PublicOp:
    """The kernel of an op with the parameters of a public function, in their order."""

    def __init__(self, function: Callable[..., Any]) -> None:
        signature = inspect.signature(function)
        parameters = [
            parameter
            for name, parameter in signature.parameters.items()
            if name not in _DESTINATIONS or parameter.default is parameter.empty
        ]
        names = [parameter.name for parameter in parameters]
        self.defaults = {
            p.name: None if p.default is p.empty else p.default for p in parameters
        }
        self.pool = names.index("state_pool") if "state_pool" in names else None
        declared = (_declare(parameter, i) for i, parameter in enumerate(parameters))
        results = ["Tensor"] * len(typing.get_args(signature.return_annotation))
        self.schema = f"({', '.join(declared)}) -> ({', '.join(results)})"
        self._trailing = tuple(self.defaults.values())
        self._native = _native.Op(function.__name__, names)

    def __call__(self, *arguments: Any) -> Any:
        # The dispatcher leaves out trailing arguments that have their defaults.
        arguments += self._trailing[len(arguments) :]
        return self._native.call_directly(arguments) or None
