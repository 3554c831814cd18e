"""The commands that pip puts on PATH. Each becomes the program that lies beside the library."""

import os
import signal
import sys
from typing import NoReturn

from ._compiling import PREFIX


def _become(name: str) -> NoReturn:
    # Python ignores these, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    os.execv(os.path.join(PREFIX, "bin", name), [name, *sys.argv[1:]])


def logdump() -> NoReturn:
    _become("logdump")


def sparse() -> NoReturn:
    _become("warplog-sparse")
