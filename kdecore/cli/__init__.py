"""The `kdecore` command. Each subcommand is the `command` of its module in `commands`.

Those modules import NumPy and the library inside their functions, so that `--help` is quick.
"""

import atexit
import gc
import warnings
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

import click

_COMMANDS = ["demo", "compress", "evaluate", "thin", "subsample", "rates"]


class _Commands(click.Group):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        # At exit, Python would free Numba's and SciPy's objects one by one, which is slow.
        atexit.register(gc.freeze)
        return super().__call__(*args, **kwargs)

    def main(self, *args: Any, **kwargs: Any) -> Any:
        # A glob is one table, but on Windows click would expand it to several arguments.
        kwargs["windows_expand_args"] = False
        return super().main(*args, **kwargs)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return _COMMANDS

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        return import_module(f"{__name__}.commands.{name}").command if name in _COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        from kdecore._utils.progress import showing_progress

        with showing_progress(), warnings.catch_warnings():
            warnings.showwarning = _showing_once()
            try:
                return super().invoke(ctx)
            except BrokenPipeError:
                raise  # click ends quietly when the reader, such as `head`, has had enough
            except (ValueError, OSError, MemoryError) as error:
                raise click.ClickException(str(error) or "out of memory") from error


def _showing_once() -> Callable[..., None]:
    """A `showwarning` that prints each message once, though a file may be read twice."""
    show = cache(lambda text: click.echo(f"Warning: {text}", err=True))
    return lambda message, *_, **__: show(str(message))


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="kdecore")
def main() -> None:
    """Shrink many points to a few weighted ones with the same density or the same loss."""
