"""Runs one of this package's modules, if PyTorch is here and has a GPU."""

import importlib
import importlib.util
import sys

from gpu_check.parts import SKIPPED


def _has_gpu() -> bool:
    if not importlib.util.find_spec("torch"):
        return False
    import torch

    return torch.cuda.is_available()


if __name__ == "__main__":
    if not _has_gpu():
        print("there is no PyTorch with a GPU")
        sys.exit(SKIPPED)
    sys.exit(importlib.import_module(f"gpu_check.{sys.argv[1]}").main(sys.argv[2:]))
