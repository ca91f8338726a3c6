"""What whole functions cost: the import of the dense op, and many equal layers."""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

_CHANNELS = 2048
_TURNS = 5

Shape = tuple[int, ...]
Case = tuple[str, list[Shape]]


def _run(folder: Path, source: str, shapes: list[Shape]) -> dict[str, float]:
    command = [str(Path(sys.executable).with_name("ccv-run")), "-"]
    for index, shape in enumerate(shapes):
        np.save(folder / f"{index}.npy", np.ones(shape, np.float32))
        command.append(f"--input={folder}/{index}.npy")
    command += ["--bench", "--json", "--threads=1"]
    done = subprocess.run(
        command, input=source.encode(), capture_output=True, check=True
    )
    timings: dict[str, float] = json.loads(done.stdout)
    return timings


def _compare(folder: Path, key: str, first: Case, second: Case) -> str:
    """Runs the two in turns."""
    turns = [
        [_run(folder, *case)[key] for case in (first, second)] for _ in range(_TURNS)
    ]
    ratio = statistics.median(one / other for one, other in turns)
    one, other = (statistics.median(side) * 1e3 for side in zip(*turns, strict=True))
    return f"{one:.3g} ms against {other:.3g}, a ratio of {ratio:.2f}"


def _imported(rows: int, length: int) -> Case:
    source = f"""!x = tensor<?x{_CHANNELS}x?xf32>
    !w = tensor<{_CHANNELS}x1x4xf32>
    !s = tensor<?x{_CHANNELS}x3xf32>
    func.func @f(%x: !x, %w: !w, %s: !s) -> (!x, !s) {{
      %none = "onnx.NoValue"() : () -> none
      %y, %f = "onnx.CausalConvWithState"(%x, %w, %none, %s) {{activation = "silu"}}
          : (!x, !w, none, !s) -> (!x, !s)
      return %y, %f : !x, !s
    }}"""
    return source, [(rows, _CHANNELS, length), (_CHANNELS, 1, 4), (rows, _CHANNELS, 3)]


def _with_state(is_last: bool, length: int = 3, window: int = 0) -> Case:
    """A decode step of the dense op, whose states have `length` samples."""

    def lay_out(samples: int) -> Shape:
        return (32, samples, _CHANNELS) if is_last else (32, _CHANNELS, samples)

    state = (window, *lay_out(length)) if window else lay_out(length)
    shapes = [lay_out(1), (_CHANNELS, 1, 4), state]
    x, w, s = (f"tensor<{'x'.join(map(str, shape))}xf32>" for shape in shapes)
    source = f"""func.func @f(%x: {x}, %w: {w}, %s: {s}) -> ({x}, {s}) {{
      %none = "onnx.NoValue"() : () -> none
      %y, %f = "onnx.CausalConvWithState"(%x, %w, %none, %s) {{activation = "silu",
          channels_last = {int(is_last)}, state_window = {window},
          state_length = {0 if length == 3 else length}}}
          : ({x}, {w}, none, {s}) -> ({x}, {s})
      return %y, %f : {x}, {s}
    }}"""
    return source, shapes


def _layers(count: int, rows: int, length: int) -> Case:
    """Each is the op on tokens with their channels last, and a residual."""
    body = "".join(
        f"""%e{i} = tensor.empty(%n) : !x
        %y{i}, %f{i} = ccv.varlen_causal_conv activation("silu") input(%x{i} : !x)
            weight(%w{i} : !w) initial_state(%s{i} : !s)
            output(%e{i} : !x) final_state(%s{i} : !s)
        %x{i + 1} = arith.addf %y{i}, %x{i} : !x
        """
        for i in range(count)
    )
    parameters = "".join(f", %w{i}: !w, %s{i}: !s" for i in range(count))
    states, results = "".join(f", %f{i}" for i in range(count)), "!x" + ", !s" * count
    source = f"""!x = tensor<?x{_CHANNELS}xf32>
    !w = tensor<{_CHANNELS}x1x4xf32>
    !s = tensor<?x{_CHANNELS}x3xf32>
    func.func @f(%x0: !x{parameters}) -> ({results}) {{
      %c0 = arith.constant 0 : index
      %n = tensor.dim %x0, %c0 : !x
      {body}
      return %x{count}{states} : {results}
    }}"""
    per_layer = [(_CHANNELS, 1, 4), (rows, _CHANNELS, 3)]
    return source, [(rows * length, _CHANNELS), *per_layer * count]


def _kernel_alone(rows: int, length: int) -> Case:
    source, shapes = _layers(1, rows, length)
    lines = [line for line in source.splitlines() if "arith.addf" not in line]
    return "\n".join(lines).replace("return %x1", "return %y0"), shapes


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for sizes in [(1, 512), (4, 128), (64, 1)]:
            ratio = _compare(
                folder, "seconds", _imported(*sizes), _kernel_alone(*sizes)
            )
            print(f"Channels first, B and L of {sizes}, and channels last: {ratio}")
        for is_last, length, window in [(True, 4, 0), (True, 3, 4), (False, 3, 4)]:
            wide, plain = _with_state(is_last, length, window), _with_state(is_last)
            ratio = _compare(folder, "seconds", wide, plain)
            print(f"{is_last=}, {length=} and {window=}, and a plain state: {ratio}")
        for many, few in [(24, 1), (240, 24)]:
            cases = _layers(many, 1, 1), _layers(few, 1, 1)
            ratio = _compare(folder, "compile_seconds", *cases)
            print(f"Compiling {many} layers, and {few}: {ratio}")


if __name__ == "__main__":
    main()
