"""How the process ends: exit codes, error messages and signals."""

import os
import signal
import sys
import threading
import traceback
import warnings
from collections.abc import Callable
from typing import NoReturn

from plmetrics.cli.messages import tell
from plmetrics.errors import InputError
from plmetrics.execution import temporary

GATE_FAILED, BAD_INPUT, FAILURE, PIPE_CLOSED = 1, 2, 3, 141


def run(command: Callable[[], object]) -> NoReturn:
    """Run a command on another thread, so that a signal is heard while Polars is busy."""
    codes: list[int] = []
    worker = threading.Thread(target=lambda: codes.append(_exit_code(command)), daemon=True)
    on_main = threading.current_thread() is threading.main_thread()
    names = ("SIGINT", "SIGTERM", "SIGHUP") if on_main else ()
    numbers = (getattr(signal, name) for name in names if hasattr(signal, name))
    heard = (number for number in numbers if signal.getsignal(number) != signal.SIG_IGN)
    earlier = {number: signal.signal(number, _stop) for number in heard}
    worker.start()
    while worker.is_alive():
        worker.join(0.1)
    for number, handler in earlier.items():
        signal.signal(number, handler)
    sys.exit(codes[0])


def _stop(number: int, _: object) -> NoReturn:
    temporary.remove_all()
    if sys.stderr.isatty():
        os.write(sys.stderr.fileno(), b"\x1b[?25h\n")  # Show the cursor that progress hid.
    os._exit(128 + number)


def _exit_code(command: Callable[[], object]) -> int:
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: tell("Warning", str(message))
            command()
    except SystemExit as end:
        return int(end.code or 0)
    except InputError as error:
        tell("Error", str(error))
        return BAD_INPUT
    except (OSError, ImportError, MemoryError) as error:
        tell("Error", str(error) or type(error).__name__)
        return FAILURE
    except BaseException:
        # Python's own code for this would read as a failed gate.
        traceback.print_exc()
        return FAILURE
    return 0
