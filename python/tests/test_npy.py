"""ccv-run reads every .npy file that NumPy writes, and says why it refuses another."""

import io

import ml_dtypes
import numpy as np
import pytest
from functions import assert_same, load, run_tool
from numpy.lib.format import write_array

ELEMENTS = {"f2": "f16", "f4": "f32", "f8": "f64", "?": "i1"}
ELEMENTS |= {f"i{width}": f"i{8 * width}" for width in (1, 2, 4, 8)}
ELEMENTS[ml_dtypes.bfloat16] = "bf16"


def save(array, version=None):
    write_array(file := io.BytesIO(), array, version)
    return file.getvalue()


def echo(folder, contents, types, expect=0):
    """Runs a function that returns its arguments."""
    names = [f"%a{index}" for index in range(len(types))]
    parameters = ", ".join(map(": ".join, zip(names, types, strict=True)))
    source = f"""func.func @f({parameters}) -> ({", ".join(types)}) {{
      return {", ".join(names)} : {", ".join(types)}
    }}"""
    flags = []
    for index, data in enumerate(contents):
        (folder / f"{index}.npy").write_bytes(data)
        flags += [f"--input={folder}/{index}.npy", f"--output={folder}/out{index}.npy"]
    _, errors = run_tool("ccv-run", "-", *flags, text=source, expect=expect)
    return errors or [load(folder / f"out{i}.npy") for i in range(len(contents))]


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.slow
def test_every_version_order_and_type(version, order, tmp_path):
    arrays, contents, types = [], [], []
    for dtype, element in ELEMENTS.items():
        for shape in [(), (5,), (2, 0), (2, 3, 4), (2, 1, 3, 2, 2)]:
            array = np.array(
                np.arange(np.prod(shape)).reshape(shape), dtype, order=order
            )
            stored = [array]
            if dtype is not ml_dtypes.bfloat16:
                stored.append(array.astype(array.dtype.newbyteorder(">")))
            arrays += [array] * len(stored)
            contents += [save(each, version) for each in stored]
            types += [f"tensor<{'?x' * len(shape)}{element}>"] * len(stored)
    assert_same(echo(tmp_path, contents, types), arrays)


def test_python_2_wrote_long_integers(tmp_path):
    array = np.float32([[1, 2]])
    old = save(array).replace(b"(1, 2), }  ", b"(1L, 2L), }")
    assert b"2L" in old
    assert_same(echo(tmp_path, [old], ["tensor<1x2xf32>"]), [array])


GOOD = save(np.float32([1, 2]))
np.savez(ZIPPED := io.BytesIO(), np.float32([1, 2]))


@pytest.mark.parametrize(
    ("contents", "why"),
    [
        (b"", "no .npy file"),
        (b"1.0, 2.0\n", "no .npy file"),
        (ZIPPED.getvalue(), "a zip archive"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (GOOD[:7], "ends inside its header"),
        (GOOD[:40], "ends inside its header"),
        (GOOD[:-1], "expected 8 bytes of elements, found 7"),
        (GOOD + GOOD, "expected 8 bytes of elements"),
        (GOOD.replace(b"Y\x01", b"Y\x04"), "found 4.0"),
        (GOOD.replace(b"shape", b"shope"), "lacks"),
        (
            GOOD.replace(b"(2,), }" + b" " * 18, b"(" + b"9" * 19 + b",), }"),
            "too large",
        ),
        (save(np.array([1, None])), "found dtype '|O'"),
        (save(np.zeros(2, "f4,f4")), "found dtype [("),
        (save(np.zeros((1,) * 9, "f4")), "at most 8 dimensions"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_its_argument(contents, why, tmp_path):
    errors = echo(tmp_path, [contents], ["tensor<?xf32>"], expect=2)
    assert "argument 0 (%a0): " in errors and "0.npy" in errors and why in errors
