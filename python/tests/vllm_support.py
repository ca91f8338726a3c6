"""What the tests of ccv.vllm share."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode

import ccv

C = 21


def draw(*shape, dtype=torch.float32):
    return (torch.rand(shape) * 2 - 1).to(dtype)


def make_cache(slots, width, dtype=torch.float32):
    """As vLLM's: channels are innermost, and other states lie between the slots."""
    return draw(slots, width + 2, C, dtype=dtype)[:, :width].mT


def make_offsets(lengths):
    return torch.tensor([0, *lengths]).cumsum(0, dtype=torch.int32)


def plain_pass(tokens, weight, bias=None, history=None, activation="silu"):
    """Returns the output and the final state of one sequence, in one call."""
    state = None if history is None else history.to(tokens.dtype)[None]
    output, final, _ = ccv.varlen_causal_conv(
        tokens, weight, [0, len(tokens)], bias, state, activation=activation
    )
    return output, final[0]


class Launches(TorchDispatchMode):
    """Names the ops that a GPU would have to run."""

    def __init__(self):
        super().__init__()
        self.names = []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        if not op.is_view and op is not torch.ops.aten.is_set_to.default:
            self.names.append(op.overloadpacket.__name__)
        return op(*args, **(kwargs or {}))
