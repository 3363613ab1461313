"""The command line."""

import gc
import os
import sys
from contextlib import suppress


def main(arguments: list[str] | None = None) -> None:
    """Run a command, and raise `SystemExit` with its code."""
    from plmetrics.cli.app import run_command
    from plmetrics.cli.process import run

    run(lambda: run_command(sys.argv[1:] if arguments is None else arguments))


def script() -> None:
    """Be the `plmetrics` program.

    Searching the imported modules for garbage, taking them apart at the end, and the idle threads
    of NumPy's BLAS library would be a large part of a small job.
    """
    from plmetrics.execution import temporary

    gc.set_threshold(200_000)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        main()
    except SystemExit as end:
        temporary.remove_all()
        with suppress(OSError):
            sys.stdout.flush()
            sys.stderr.flush()
        os._exit(int(end.code or 0))
