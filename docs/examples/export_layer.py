"""Exports the convolution layer of LFM2, with an input and PyTorch's result for it."""

from pathlib import Path

import numpy as np
import torch
from torch_mlir import fx
from transformers.models.lfm2.modeling_lfm2 import Lfm2Config, Lfm2ShortConv

layer = Lfm2ShortConv(Lfm2Config(hidden_size=64), layer_idx=0)
x = torch.randn(2, 16, 64)
module = fx.export_and_import(layer, x, output_type="linalg-on-tensors")
Path("layer.mlir").write_text(module.operation.get_asm(print_generic_op_form=True))
np.save("x.npy", x.numpy())
np.save("expected.npy", layer(x).detach().numpy())
