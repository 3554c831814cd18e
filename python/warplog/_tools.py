"""The commands that pip puts on PATH. Each becomes the program that lies beside the library."""

import os
import signal
import sys
from typing import NoReturn

from ._compiling import PREFIX


def become(name: str, arguments: list[str]) -> NoReturn:
    # Python ignores these, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    os.execv(os.path.join(PREFIX, "bin", name), [name, *arguments])


def logdump() -> NoReturn:
    become("logdump", sys.argv[1:])


def sparse() -> NoReturn:
    become("warplog-sparse", sys.argv[1:])
