"""The commands' entry points. One that needs an extra says so when it is missing."""

import gc
from functools import partial
from importlib import import_module


def _start(module: str, extra: str | None = None) -> None:
    # What imports create lives until the exit. Searching it for garbage would be a tenth of a short run.
    gc.disable()
    try:
        command = import_module(module).main
        if not extra:  # onnxsim would report what is frozen as leaked
            gc.freeze()
        gc.enable()
        command()
    except ModuleNotFoundError as error:
        if not extra:
            raise
        from seld.cli.reporting import exit_for_extra

        exit_for_extra(extra, error)


run = partial(_start, "seld.cli.run")
evaluate = partial(_start, "seld.cli.evaluate")
data = partial(_start, "seld_train.cli.data", "train")
train = partial(_start, "seld_train.cli.train", "train")
import_official = partial(_start, "seld_train.cli.importing", "train")
export = partial(_start, "seld_export.cli.export", "export")
adapt = partial(_start, "seld_export.cli.adapt", "adapt")
bench = partial(_start, "seld_bench.cli", "bench")
