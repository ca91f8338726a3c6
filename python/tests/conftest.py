import os
import shutil
import sys
import tempfile


def pytest_configure(config):
    """Keeps the tests' kernels out of the user's cache, and their hosts quiet."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    # Each of the many processes that import PyTorch would compile it again.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    sys.dont_write_bytecode = False
    # pytest-xdist's workers inherit the folder, and so share what they compile.
    if hasattr(config, "workerinput"):
        return
    folder = os.environ["CCV_CACHE_DIR"] = tempfile.mkdtemp(prefix="ccv-kernels-")
    config.add_cleanup(lambda: shutil.rmtree(folder))
