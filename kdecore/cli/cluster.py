"""`--scheduler`: send a command's work to a running Dask cluster."""

import logging
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from typing import Any

import click

from kdecore.cli.output import note, plural

scheduler_option = click.option(
    "--scheduler",
    metavar="ADDRESS",
    help="Work on the Dask cluster at this address, such as tcp://127.0.0.1:8786.",
)


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    """Within the block, Dask's tasks and joblib's run on that cluster. None changes nothing."""
    if address is None:
        yield
        return
    from joblib import parallel_config

    with ExitStack() as stack:
        # Dask logs a traceback for each failure that the command then reports in a line.
        logging.disable(logging.ERROR)
        stack.callback(logging.disable, logging.NOTSET)
        client = stack.enter_context(_client(address))
        from distributed import KilledWorker

        if count := len(client.nthreads()):
            note(f"Using {plural(count, 'worker')} at {address}.")
        else:
            note(f"Waiting for a worker to join {address}.")
            client.wait_for_workers(1)
        try:
            with parallel_config(backend="dask"):
                yield
        except KilledWorker:
            raise OSError(
                "one task ended several workers in turn; give each worker more memory or fewer "
                "threads, and check that it has the same version of kdecore"
            ) from None
        except CancelledError:
            raise OSError(f"the scheduler at {address} stopped or cancelled the work") from None
        except ModuleNotFoundError as error:
            raise OSError(f"{error}; install it here and on every worker") from None


def _client(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise ValueError("--scheduler needs Dask; run pip install 'kdecore[dask]'") from None
    try:
        # Given no address, a client would start a cluster of its own.
        if not address.strip():
            raise ValueError("the address is empty")
        return Client(address)
    except (OSError, ValueError, RuntimeError) as error:
        raise OSError(
            f"cannot reach a Dask scheduler at {address!r} ({error}); give the address that "
            "`dask scheduler` printed"
        ) from None
