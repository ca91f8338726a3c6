"""Tokens a second of a whole model, with and without ccv.

The model has random weights, and is the first four layers of a Qwen3.5 that is 1024
wide. Three of them have a convolution.
"""

import copy
from collections.abc import Callable
from typing import Any

import torch
import transformers

import ccv
from benchmark import timing

_PROMPT_TOKENS = 512
_STEPS = 16


def _create_model() -> Any:
    config = transformers.Qwen3_5TextConfig(
        vocab_size=8192,
        hidden_size=1024,
        intermediate_size=3584,
        num_hidden_layers=4,
        num_attention_heads=8,
        num_key_value_heads=2,
        linear_num_key_heads=16,
        linear_num_value_heads=16,
    )
    return transformers.Qwen3_5ForCausalLM(config).eval()


def _with_ccv(run: Callable[[], object]) -> Callable[[], None]:
    def enabled() -> None:
        ccv.transformers.enable()
        run()
        ccv.transformers.disable()

    return enabled


def main() -> None:
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    model, prompt = _create_model(), torch.randint(8192, (1, _PROMPT_TOKENS))

    def prefill() -> Any:
        return model(prompt, use_cache=True, logits_to_keep=1).past_key_values

    cache = prefill()

    def decode() -> None:
        own = copy.deepcopy(cache)
        for _ in range(_STEPS):
            model(prompt[:, :1], past_key_values=own, use_cache=True)

    for name, run, tokens in [
        ("prefill", prefill, _PROMPT_TOKENS),
        ("decode", decode, _STEPS),
    ]:
        timings = timing.time_interleaved(
            {"without ccv": run, "with ccv": _with_ccv(run)}
        )
        for variant, result in timings.items():
            rate = tokens / result.seconds
            print(f"{name}, {variant}: {rate:.1f} tokens/s, spread {result.spread:.0%}")


if __name__ == "__main__":
    main()
