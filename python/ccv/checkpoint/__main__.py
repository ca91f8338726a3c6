import argparse
import sys
from pathlib import Path

from ccv.checkpoint._files import CheckpointError, list_tensors
from ccv.checkpoint._fixtures import write_fixtures
from ccv.checkpoint._layers import Layer, find_layers, read_renames


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m ccv.checkpoint",
        description="Lists a checkpoint's depthwise convolutions, and can write them "
        "as fixtures for ccv-run.",
    )
    parser.add_argument(
        "path",
        type=Path,
        help="a .safetensors or .weights.h5 file, a JSON index with a weight_map, "
        "or a folder that has one of those",
    )
    parser.add_argument(
        "--rename",
        type=Path,
        metavar="MAP.json",
        help="a map from regex to replacement; the first that matches renames a tensor",
    )
    parser.add_argument(
        "--fixtures",
        type=Path,
        metavar="FILE.json",
        help="write a prefill and a decode case for each convolution",
    )
    parser.add_argument(
        "--activation",
        choices=["none", "silu"],
        default="silu",
        help="for the fixtures; a checkpoint does not say (default: silu)",
    )
    return parser.parse_args()


def _printable(text: str) -> str:
    """Keeps a name in a file from driving the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def _print_layers(layers: list[Layer]) -> None:
    rows = [("name", "C", "K", "type", "bias")] + [
        (
            _printable(layer.name),
            str(layer.channels),
            str(layer.taps),
            layer.weight.dtype,
            "yes" if layer.bias else "no",
        )
        for layer in layers
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def main() -> int:
    arguments = _parse_arguments()
    try:
        renames = read_renames(arguments.rename) if arguments.rename else []
        tensors = list_tensors(arguments.path)
        layers = find_layers(tensors, renames)
        if layers:
            _print_layers(layers)
        else:
            print(f"None of the {len(tensors)} tensors is a depthwise convolution.")
        if arguments.fixtures:
            write_fixtures(layers, arguments.activation, arguments.fixtures)
    except (CheckpointError, OSError) as error:
        print(f"error: {_printable(str(error))}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
