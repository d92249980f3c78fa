"""Finding a TensorRT that this project supports."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

from seld.errors import BackendError

_PACKAGES = ("tensorrt", "tensorrt_rtx")  # the second has the same API, and builds with no GPU
_OLDEST = (10, 3)


def installed_package() -> str | None:
    return next((name for name in _PACKAGES if find_spec(name)), None)


def import_tensorrt() -> Any:
    name = installed_package()
    if name is None:
        raise BackendError("TensorRT is not installed; on a Jetson, make the venv with --system-site-packages")
    try:
        trt = import_module(name)
    except (ImportError, OSError) as error:
        raise BackendError(
            f"TensorRT does not load ({error}); reinstall it, on a Jetson with: apt install nvidia-jetpack"
        ) from None
    if name == "tensorrt" and tuple(map(int, trt.__version__.split(".")[:2])) < _OLDEST:
        raise BackendError(f"TensorRT {trt.__version__} is too old; 10.3 is needed, which comes with JetPack 6.1")
    return trt


def recording_logger(trt: Any, verbose: bool = False) -> Any:
    """A logger that keeps `errors`, and if verbose all `messages`, rather than printing them."""

    class Recorder(trt.ILogger):  # type: ignore[misc]
        def __init__(self) -> None:
            trt.ILogger.__init__(self)
            self.errors: list[str] = []
            self.messages: list[str] = []

        def log(self, severity: Any, message: str) -> None:
            if severity in (trt.ILogger.Severity.ERROR, trt.ILogger.Severity.INTERNAL_ERROR):
                self.errors = [*self.errors[-9:], message]
            if verbose:
                self.messages.append(message)

    return Recorder()
