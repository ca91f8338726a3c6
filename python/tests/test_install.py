"""Installs ccv as its users do, in new environments outside the checkout."""

import json
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys

import pytest
from support import BUILD, ROOT

OLDEST_PYTHON = BUILD / "python-3.10" / "bin" / "python"
NEWEST_PYTHON = BUILD / "python-3.15" / "bin" / "python"
OLD_LIBRARIES = BUILD / "sysroot" / "lib"
SYSROOT = BUILD / "sysroot" / f"{platform.machine()}-conda-linux-gnu" / "sysroot"
MODULE = ROOT / "docs" / "examples" / "conv.mlir"

release = pytest.mark.release
newest = pytest.param(NEWEST_PYTHON, id="newest", marks=release)
on_two_pythons = pytest.mark.parametrize(
    "python", [pytest.param(sys.executable, id="own"), newest]
)


@pytest.fixture
def wheel():
    (wheel,) = BUILD.glob("dist/*.whl")
    return wheel


def run(*command, **options):
    return subprocess.check_output(command, text=True, **options)


def run_on_old_system(*command, **options):
    """Runs a program with glibc 2.28 and GCC 7's libraries, and no others."""
    glibc = SYSROOT / "lib64"
    path = f"{glibc}:{OLD_LIBRARIES}"
    loader = [glibc / "ld-2.28.so", "--inhibit-cache", "--library-path", path]
    environment = os.environ | {"LD_BIND_NOW": "1", "CCV_CACHE_DIR": ""}
    return run(*loader, *command, env=environment, **options)


def read_examples(page):
    return re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def install(python, folder, requirement):
    """Returns the folders of the new environment's programs, and of ccv."""
    run(python, "-m", "venv", folder / "venv")
    programs = folder / "venv" / "bin"
    run(programs / "pip", "install", "--quiet", "--no-compile", requirement)
    (package,) = folder.glob("venv/lib/*/site-packages/ccv")
    return programs, package


def check_readme(run, python, folder):
    (example,) = read_examples("README.md")
    expected = example.rstrip().rpartition("# ")[2]
    assert run(python, "-c", example, cwd=folder).strip() == expected


def check_tools(run, tools):
    assert "llvm.func" in run(tools / "ccv-opt", MODULE, "--ccv-cpu-pipeline")
    assert "gpu.binary" in run(tools / "ccv-opt", MODULE, "--ccv-cuda-pipeline")
    assert "22 passed" in run(tools / "ccv-run", ROOT / "fixtures" / "pinned.json")


@pytest.mark.wheel
@on_two_pythons
def test_the_wheel(python, wheel, tmp_path):
    assert wheel.stat().st_size < 50 * 2**20
    programs, package = install(python, tmp_path, wheel)
    check_readme(run, programs / "python", tmp_path)
    check_tools(run, programs)

    for library in package.glob("**/*.so"):
        assert not re.search("LLVM|MLIR|cuda|zstd|not found", run("ldd", library))
    run(programs / "ccv-compile", MODULE, "-o", tmp_path / "libconv.so")
    assert "libconv.so" in run("objdump", "-p", tmp_path / "libconv.so")


@pytest.mark.wheel
def test_auditwheel_agrees_with_the_tag(wheel):
    *_, python, abi, platforms = wheel.stem.split("-")
    assert (python, abi) == ("cp310", "abi3")
    assert f"manylinux_2_28_{platform.machine()}" in platforms.split(".")
    report = json.loads(
        run(sys.executable, "-m", "auditwheel", "show", "--json", wheel)
    )
    assert report["overall_tag"] in platforms.split(".")


@release
def test_the_wheel_on_the_oldest_system(wheel, tmp_path):
    programs, package = install(OLDEST_PYTHON, tmp_path, wheel)
    python = programs / "python"
    check_readme(run_on_old_system, python, tmp_path)
    check_tools(run_on_old_system, package / "bin")

    # auditwheel overlooks a missing name that has no version. The loader does not.
    load = "import ctypes, sys; [ctypes.CDLL(path) for path in sys.argv[1:]]"
    show = "print(open('/proc/self/maps').read())"
    maps = run_on_old_system(python, "-c", f"{load}; {show}", *package.glob("**/*.so"))
    system = set(re.findall(r"/(lib(?:c|stdc\+\+)[-.]\S+)", maps))
    assert system == {"libc-2.28.so", "libstdc++.so.6.0.24"}

    # The exception passes from the module to nanobind's back end.
    refuse = """if True:
        import ccv, numpy as np
        x = np.ones((1, 1), np.float32)
        try:
            ccv.varlen_causal_conv(x, x, [0, 2], None, x[None, :, :0])
        except ValueError as error:
            print(error)
    """
    assert "offsets" in run_on_old_system(python, "-c", refuse)

    # There, ccv-compile links the runtime's archive against the old libraries.
    linker = tmp_path / "old-g++"
    glibc = SYSROOT / "usr" / "lib64"
    flags = [f"--sysroot={SYSROOT}", f"-B{glibc}", f"-L{glibc}", f"-L{OLD_LIBRARIES}"]
    flags.append(f"-Wl,-rpath-link={SYSROOT}/lib64:{OLD_LIBRARIES}")
    linker.write_text(f'#!/bin/sh\nexec g++ {shlex.join(flags)} "$@"\n')
    linker.chmod(0o755)
    runtime = package / "lib" / "ccv" / platform.machine() / "libccv_runtime.a"
    options = ["--name=conv", "--taps=2", "--dtype=f32", "--header=conv.h"]
    options += [f"--linker={linker}", f"--runtime={runtime}", "-o", "libconv.so"]
    run_on_old_system(package / "bin" / "ccv-compile", *options, cwd=tmp_path)
    caller = ROOT / "docs" / "examples" / "precompiled.c"
    run(linker, "-xc", caller, "-I.", "-L.", "-lconv", "-Wl,-rpath=.", cwd=tmp_path)
    assert run_on_old_system(tmp_path / "a.out", cwd=tmp_path) == "51 122\n"


@release
@on_two_pythons
def test_from_git(python, tmp_path):
    # A repository of the working tree, since that may differ from HEAD.
    clone = tmp_path / "ccv"
    shutil.copytree(ROOT, clone, ignore=shutil.ignore_patterns(".*", "build*"))
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init"], ["add", "."], [*identity, "commit", "-m", "All"]):
        run("git", *command, cwd=clone)
    programs, _ = install(python, tmp_path, f"git+file://{clone}")
    check_readme(run, programs / "python", tmp_path)


@pytest.mark.parametrize(
    "example",
    [code for page in sorted(ROOT.glob("docs/*.md")) for code in read_examples(page)],
)
@pytest.mark.slow
def test_the_manuals_examples(example, tmp_path):
    assert "ccv" in example
    run(sys.executable, "-c", example, cwd=tmp_path)
