import os
import platform
import shutil
import sys
from pathlib import Path

import lit.formats

source = Path(config.ccv_source_dir)
build = Path(config.ccv_build_dir)

config.name = "ccv"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs"]
config.test_source_root = str(source / "test")
config.test_exec_root = str(build / "test")

# mlir-opt and mlir-runner are the stock tools, which know nothing of ccv.
config.environment["PATH"] = os.pathsep.join(
    [str(build / "bin"), config.llvm_tools_dir, config.environment["PATH"]]
)

# No test reads the schedules that the user has tuned.
config.environment["CCV_CACHE_DIR"] = ""

runner_libs = [
    Path(config.llvm_lib_dir) / "libmlir_runner_utils.so",
    Path(config.llvm_lib_dir) / "libmlir_c_runner_utils.so",
]
config.substitutions += [
    ("%fixtures", str(source / "fixtures")),
    ("%docs", str(source / "docs")),
    ("%cxx", config.cxx),
    ("%python", sys.executable),
    ("%install", f"cmake --install {build} --prefix"),
    ("%llvm_prefix", str(Path(config.llvm_tools_dir).parent)),
    ("%simulator", str(build / "test" / "cuda-sim" / "libcuda.so.1")),
    ("%mgpu_runtime", str(build / "test" / "cuda-sim" / "libCCVMLIRRuntime.so")),
    # All tests that need one kernel compile it once. Tuning needs its own folder.
    ("%cached", f"env CCV_CACHE_DIR={build / 'test' / 'kernels'}"),
    ("%own_cache", "env CCV_CACHE_DIR=%t.kernels"),
    ("%ccv_bin", str(build / "bin")),
    ("%ccv_include", str(source / "include")),
    ("%on_simulator", f"env LD_LIBRARY_PATH={build / 'test' / 'cuda-sim'}"),
    ("%ccv_runtime", str(build / "lib" / "libccv_runtime.so")),
    (
        "%run_main",
        "mlir-runner --entry-point-result=void --shared-libs="
        + ",".join(map(str, runner_libs)),
    ),
    # `%exits N command` passes only if the command exits with exactly N.
    ("%exits", "sh " + str(source / "test" / "Inputs" / "exits.sh")),
]

config.available_features.add(f"host-{platform.machine()}")
config.available_features.update(f"{t.lower()}-target" for t in config.llvm_targets)

if "quick" in lit_config.params:
    config.available_features.add("quick")
if "ASAN_OPTIONS" in os.environ:
    config.available_features.add("asan")
if "avx512bw" in Path("/proc/cpuinfo").read_text():
    config.available_features.add("avx512")

if (build / "lib/ccv/aarch64").is_dir() and shutil.which("qemu-aarch64"):
    config.available_features.add("qemu")
elif os.environ.get("CI"):
    lit_config.fatal("CI may skip no test: install qemu-user and a cross compiler")

# NVIDIA's assembler and disassembler: from `make cuda-tools`, or on the PATH.
for folder in build.glob("cuda-tools/lib/*/site-packages/nvidia/cu*/bin"):
    config.environment["PATH"] = f"{folder}{os.pathsep}{config.environment['PATH']}"
cuda_tools = [
    shutil.which(tool, path=config.environment["PATH"])
    for tool in ("ptxas", "cuobjdump", "nvdisasm")
]
if all(cuda_tools):
    config.available_features.add("cuda-tools")
    toolkit = Path(cuda_tools[0]).resolve().parent.parent
    config.substitutions.append(("%cuda_include", str(toolkit / "include")))
elif os.environ.get("CI"):
    lit_config.fatal("CI may skip no test: run `make cuda-tools`")

older_assemblers = {
    "%ptxas_" + path.parts[-5].replace(".", "_"): str(path)
    for path in build.glob("cuda-tools/*/nvidia/cuda_nvcc/bin/ptxas")
}
if older_assemblers:
    config.available_features.add("older-assemblers")
    config.substitutions += older_assemblers.items()
