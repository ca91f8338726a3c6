"""Puts samples into a pool, where no convolution of them is wanted."""

from torch import Tensor

from ccv._ops import pooled_causal_conv


def append(
    pool: Tensor,
    slots: Tensor | None,
    tokens: Tensor,
    offsets: Tensor | None = None,
    tokens_per_sequence: int = 0,
) -> None:
    """A commit takes 8 tokens at most, and a convolution with one tap any number."""
    tap = tokens.new_ones((tokens.shape[1], 1))
    pooled_causal_conv(
        tokens, tap, offsets, None, pool, slots, tokens_per_sequence=tokens_per_sequence
    )
