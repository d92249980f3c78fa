"""Entry points of the commands that need an extra, which say so when it is missing."""

from functools import partial
from importlib import import_module

from seld.cli.reporting import exit_for_extra


def _start(module: str, extra: str) -> None:
    try:
        import_module(module).main()
    except ModuleNotFoundError as error:
        exit_for_extra(extra, error)


data = partial(_start, "seld_train.cli.data", "train")
train = partial(_start, "seld_train.cli.train", "train")
import_official = partial(_start, "seld_train.cli.importing", "train")
export = partial(_start, "seld_export.cli.export", "export")
adapt = partial(_start, "seld_export.cli.adapt", "adapt")
bench = partial(_start, "seld_bench.cli", "bench")
