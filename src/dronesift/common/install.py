"""The scan-only package has all of the code, and not all that the code imports."""

from importlib.util import find_spec

from dronesift.common.errors import DronesiftError

FULL_PACKAGE_ONLY = {"dvc", "matio", "onnx", "onnxscript", "torch", "torchvision"}


def needs_full_package(module: str) -> DronesiftError:
    return DronesiftError(
        f"This needs {module}, which the scan-only package lacks. Run `pip uninstall "
        "dronesift-scan`, and then `pip install .` in a checkout of dronesift."
    )


def require(module: str) -> None:
    """For one that is run, and not imported."""
    if not find_spec(module):
        raise needs_full_package(module)
