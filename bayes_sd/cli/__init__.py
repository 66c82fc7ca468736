"""The `bayes-sd` command. Commands import the library when they run, so that `--help` is quick."""

import atexit
import gc
import os
import signal
import sys
import warnings

from bayes_sd.cli import files, importing, paper, predictions, runs, spectrum, suggestions
from bayes_sd.cli.console import prepare_streams
from bayes_sd.cli.options import app
from bayes_sd.errors import ConvergenceError, InputError

__all__ = ["files", "importing", "main", "paper", "predictions", "runs", "spectrum", "suggestions"]


def main() -> None:
    """Exit with 0 when done, 2 on bad input, and 3 when a calculation did not converge."""
    signal.signal(signal.SIGTERM, _stop)
    signal.signal(signal.SIGINT, _stop)
    prepare_streams()
    gc.set_threshold(100_000)  # Imports leave no garbage, and searching them for it is slow.
    atexit.register(gc.freeze)  # So is the search at the end, which would free nothing of use.
    # Only one is used, and each further thread's buffers would count against `ulimit -v`.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    try:
        app(prog_name="bayes-sd")
    except (InputError, OSError) as error:
        _fail(error, 2)
    except MemoryError:
        _fail("The memory ran out. What was finished is saved. Allow more, as by `ulimit -v`.", 2)
    except ConvergenceError as error:
        _fail(error, 3)
    except _Stopped as stopped:
        print("Stopped. What was finished is saved, and the same command goes on.", file=sys.stderr)
        sys.exit(128 + stopped.args[0])


class _Stopped(BaseException):
    """Unlike KeyboardInterrupt, no library catches it."""


def _stop(number: int, frame: object) -> None:
    raise _Stopped(number)


def _fail(error: Exception | str, status: int) -> None:
    print(f"Error: {error}", file=sys.stderr)
    sys.exit(status)
