import os
import platform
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

runner_libs = [
    Path(config.llvm_lib_dir) / "libmlir_runner_utils.so",
    Path(config.llvm_lib_dir) / "libmlir_c_runner_utils.so",
]
config.substitutions += [
    ("%fixtures", str(source / "fixtures")),
    ("%docs", str(source / "docs")),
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
