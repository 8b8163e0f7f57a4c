"""Ends a command on SIGINT or SIGTERM by an exception, so that temporary files are removed.

Python drops an exception that is raised in a callback from C, and some imports catch everything. Loading
numba and PyTorch is full of both, so a signal is repeated until the command has ended.
"""

import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

PATIENCE = 0.5  # seconds between repeats


@contextmanager
def stoppable() -> Iterator[None]:
    """The exit code is a shell's for that signal."""
    usual_hook = sys.unraisablehook

    def hook(dropped: "sys.UnraisableHookArgs") -> None:
        if not isinstance(dropped.exc_value, SystemExit):
            usual_hook(dropped)

    def stop(number: int, _: object) -> None:
        def repeat(*_: object) -> None:
            if sys.exception() is None:  # or it would break off the cleaning up
                signal.raise_signal(number)

        undo.callback(signal.signal, signal.SIGALRM, signal.signal(signal.SIGALRM, repeat))
        undo.callback(signal.setitimer, signal.ITIMER_REAL, 0)
        signal.setitimer(signal.ITIMER_REAL, PATIENCE, PATIENCE)
        sys.exit(128 + number)

    with ExitStack() as undo:
        undo.callback(setattr, sys, "unraisablehook", usual_hook)
        sys.unraisablehook = hook
        for number in (signal.SIGINT, signal.SIGTERM):
            if signal.getsignal(number) != signal.SIG_IGN:  # as SIGINT is in a shell's background job
                undo.callback(signal.signal, number, signal.signal(number, stop))
        yield
