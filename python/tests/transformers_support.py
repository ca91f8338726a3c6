"""Small models of transformers, with random weights."""

import torch
import transformers
from transformers.models.lfm2 import modeling_lfm2 as modeling

HAS_FORWARD = hasattr(modeling, "causal_conv1d_forward")
# They are Modules if the `kernels` package is installed.
HAS_SEAMS = isinstance(modeling.causal_conv1d_fn, torch.nn.Module)
SMALL = {"vocab_size": 97, "hidden_size": 64, "num_hidden_layers": 2}
ATTENTION = SMALL | {
    "intermediate_size": 64,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "initializer_range": 0.2,
}
CONFIGS = {
    "qwen3_5": lambda: transformers.Qwen3_5TextConfig(
        **ATTENTION,
        layer_types=["linear_attention", "full_attention"],
        linear_key_head_dim=16,
        linear_value_head_dim=16,
        linear_num_key_heads=2,
        linear_num_value_heads=2,
    ),
    "mamba2": lambda: transformers.Mamba2Config(
        **SMALL, num_heads=4, head_dim=32, n_groups=1, state_size=8, chunk_size=16
    ),
    "lfm2": lambda: transformers.Lfm2Config(
        **ATTENTION, layer_types=["conv", "full_attention"]
    ),
}


def create_model(name):
    torch.manual_seed(0)
    return transformers.AutoModelForCausalLM.from_config(CONFIGS[name]()).eval()
