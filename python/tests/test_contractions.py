"""A tiled matmul has the bits of plain loops."""

import ml_dtypes
import numpy as np
import pytest
from functions import TYPE_NAMES, assert_same, call
from support import noise

SIZES = {"b": 2, "m": 71, "n": 531, "k": 19}


def write(formula, element, total, is_dynamic):
    operands = formula.replace("->", ",").split(",")
    loops = [*operands[2], "k"]
    maps = [f"affine_map<({', '.join(loops)}) -> ({', '.join(o)})>" for o in operands]
    a, b, c = (
        f"tensor<{'x'.join('?' if is_dynamic else str(SIZES[d]) for d in dims)}x{own}>"
        for dims, own in zip(operands, [element, element, total], strict=True)
    )
    return (
        f"""func.func @f(%a: {a}, %b: {b}, %c: {c}) -> {c} {{
      %r = linalg.contract indexing_maps = [{", ".join(maps)}]
          ins(%a, %b : {a}, {b}) outs(%c : {c}) -> {c}
      return %r : {c}
    }}""",
        [[SIZES[dim] for dim in dims] for dims in operands],
    )


@pytest.mark.parametrize(
    ("formula", "dtype", "total", "is_dynamic"),
    [
        ("mk,kn->mn", np.float32, np.float32, False),
        ("mk,kn->mn", np.float32, np.float32, True),
        ("mk,nk->mn", np.float32, np.float32, False),
        ("km,kn->nm", np.float32, np.float32, True),
        ("bmk,bkn->bmn", np.float16, np.float32, True),
        ("bmk,kn->bmn", ml_dtypes.bfloat16, np.float32, False),
        ("mk,kn->mn", ml_dtypes.bfloat16, ml_dtypes.bfloat16, False),
        ("mk,kn->mn", np.float16, np.float16, True),
        ("nk,k->n", np.float32, np.float32, True),
        ("k,kn->n", np.float32, np.float32, False),
    ],
)
def test_gives_the_bits_of_loops(formula, dtype, total, is_dynamic, tmp_path):
    source, (a, b, c) = write(formula, TYPE_NAMES[dtype], TYPE_NAMES[total], is_dynamic)
    arrays = [noise(*a, dtype=dtype), noise(*b, dtype=dtype), noise(*c, dtype=total)]
    (found,) = call(tmp_path, source, arrays, 1)
    assert_same([found], call(tmp_path, source, arrays, 1, "--pipeline=portable"))
    if total == np.float32:
        a, b, c = (array.astype(np.float64) for array in arrays)
        np.testing.assert_allclose(found, np.einsum(formula, a, b) + c, 1e-5, 1e-5)
