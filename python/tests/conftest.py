import os
import shutil
import tempfile


def pytest_configure(config):
    """Keeps the tests' kernels out of the user's cache."""
    folder = os.environ["CCV_CACHE_DIR"] = tempfile.mkdtemp(prefix="ccv-kernels-")
    config.add_cleanup(lambda: shutil.rmtree(folder))
