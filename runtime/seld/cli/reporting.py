"""How every command talks on standard error, and how it fails."""

import logging
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import click

from seld.errors import SeldError
from seld.outputs.text import printable

_INTERRUPTED, _BROKEN_PIPE = 130, 141
_LIVE_PACKAGES = ("aiohttp", "matplotlib", "paho", "prometheus_client")


def notice(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def complain(error: Exception) -> None:
    """One line that names the cause."""
    if isinstance(error, OSError) and error.strerror:
        text = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    else:
        text = error.format_message() if isinstance(error, click.ClickException) else str(error)
    notice("error: " + text.replace("\n", " ").replace("\t", ""))


def exit_for_extra(extra: str, error: ModuleNotFoundError) -> NoReturn:
    notice(f"error: this needs the '{extra}' extra (no {error.name}); in a checkout: pip install '.[{extra}]'")
    sys.exit(1)


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        notice(record.getMessage())


class Command(click.Command):
    """Turns the errors that a user can cause into one line and a non-zero exit."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.context_settings.update(help_option_names=["-h", "--help"], show_default=True, max_content_width=110)

    def main(self, *arguments: Any, **options: Any) -> NoReturn:
        options["standalone_mode"] = False
        logger = logging.getLogger("seld")
        logger.handlers, logger.propagate = [_Notices()], False
        logger.setLevel(logging.INFO)
        try:
            sys.exit(super().main(*arguments, **options) or 0)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(_BROKEN_PIPE)
        except (SeldError, OSError, click.ClickException) as error:
            complain(error)
            sys.exit(getattr(error, "exit_code", 1))
        except ModuleNotFoundError as error:
            if error.name not in _LIVE_PACKAGES:
                raise
            exit_for_extra("live", error)
        except click.Abort:
            sys.exit(_INTERRUPTED)


class Group(Command, click.Group):
    command_class = Command


@contextmanager
def progress(title: str, total: float, wanted: bool = True) -> Iterator[Callable[[float, str], None]]:
    """Yields `show(done, status)`. The bar is drawn on a terminal only."""
    if not (wanted and sys.stderr.isatty()):
        yield lambda done, status: None
        return
    from rich.console import Console
    from rich.progress import Progress, TextColumn

    columns = (*Progress.get_default_columns(), TextColumn("{task.fields[status]}", markup=False))
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=total, status="")
        yield lambda done, status: bar.update(task, completed=done, status=printable(status))
