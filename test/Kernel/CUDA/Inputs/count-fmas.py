"""usage: count-fmas.py CASES.json FOLDER ARCH ASSEMBLER...

Fails unless each kernel's SASS has the f32 multiply-adds that its PTX asks for.
"""

import re
import subprocess
import sys
from pathlib import Path

cases, folder, arch, *assemblers = sys.argv[1:]
source, binary = Path(folder, "kernel.ptx"), Path(folder, "kernel.cubin")
source.parent.mkdir(exist_ok=True)


def run(*command):
    return subprocess.check_output(command, text=True)


def count(text, single, pair):
    return len(re.findall(single, text)) + 2 * len(re.findall(pair, text))


kernels = run("ccv-run", cases, "--emit=ptx", f"--gpu-arch={arch}")
for ptx in kernels.split("// -----"):
    assert "mul.rn.f32" in ptx and "add.rn.f32" in ptx
    source.write_text(ptx)
    expected = count(ptx, r"fma\.rn\.f32\b", r"fma\.rn\.f32x2")
    for assembler in assemblers:
        run(assembler, f"-arch={arch}", source, "-o", binary)
        found = count(run("nvdisasm", binary), r"\bFFMA\b", r"\bFFMA2\b")
        assert found == expected, (ptx.split()[1], assembler, found, expected)
