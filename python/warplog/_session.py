"""Opening and closing the process's one log."""

import contextlib
import functools
import inspect
import multiprocessing
import os
import sys
import threading
import zlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, ParamSpec, TypeVar, cast

from . import _native
from ._filters import Globs, list_of

_Arguments = ParamSpec("_Arguments")
_Function = TypeVar("_Function", bound=Callable[..., Any])

# Waits for the GPU that an interrupt walked away from.
_abandoned: list[threading.Event] = []
os.register_at_fork(after_in_child=_abandoned.clear)

tracer: Any = None  # of PyTorch's operators, while one is at work
is_standing = False  # the open log is that of `python -m warplog`, which makes way for any other


class NotFiniteError(FloatingPointError):
    """What `trace(stop=True)` raises. Its `finding` is as those of `check`."""

    __module__ = "warplog"
    finding: Any


class OpenLog(NamedTuple):
    path: bytes  # empty where records are printed, and not stored
    allow_inf: bytes
    allow_nan: bytes
    time_ns: int
    ranks: int


def open_log() -> OpenLog | None:
    facts = _native.describe_log()
    return OpenLog(*facts) if facts else None


def outside_step(own_step_scopes: int = 0) -> contextlib.AbstractContextManager[None]:
    return tracer.outside_step(own_step_scopes) if tracer else contextlib.nullcontext()


def bequeath(name: str, what: object) -> None:
    """Has each worker that multiprocessing starts by spawn or forkserver unpickle `what`.

    Each Process copies this dict, and is pickled as it starts. No public hook runs then, and the
    environment does not reach the workers of a fork server that is already running.
    """
    vars(multiprocessing.current_process())["_config"][name] = what


class _Inheritance:
    """Hands the open log to a worker."""

    def __reduce__(self) -> tuple[Any, ...]:
        ticket = _native.share()
        # Small, since starting a worker blocks while the pipe to it is full.
        return (_join, (zlib.compress(ticket),)) if ticket else (object, ())


def _join(ticket: bytes) -> _Inheritance:
    _native.join(zlib.decompress(ticket))
    return _Inheritance()


bequeath("warplog", _Inheritance())


def _await(done: threading.Event) -> None:
    # A signal that another thread receives does not end a wait, so each is short.
    while not done.wait(0.05):
        pass


def flush() -> None:
    """Waits for the GPUs, and then for every record to reach the file. Ctrl-C ends the wait."""
    if threading.current_thread() is not threading.main_thread():
        _native.flush()
        return
    done = threading.Event()
    failures: list[_native.Error] = []

    def wait() -> None:
        try:
            _native.flush()
        except _native.Error as failure:
            failures.append(failure)
        done.set()

    # Python handles a signal only between calls, so the call that may never end runs elsewhere.
    try:
        threading.Thread(target=wait, name="warplog.flush", daemon=True).start()
    except RuntimeError:  # Python starts no threads while it exits
        wait()
    try:
        _await(done)
    except BaseException:
        _abandoned.append(done)
        raise
    if failures:
        raise failures[0]


def _close() -> None:
    with outside_step():
        try:
            with contextlib.suppress(_native.Error):  # close reports it again
                flush()
        except BaseException as interrupt:
            _close_now(interrupt)
            raise
        _native.close()


def _close_now(cause: BaseException) -> None:
    # Kernels may still be running, so the log must not pass for that of a run that finished.
    try:
        import traceback

        file, line = "", 0
        for frame, number in traceback.walk_tb(cause.__traceback__):
            file, line = frame.f_code.co_filename, number
        text = "".join(traceback.format_exception_only(cause)).strip().replace("\0", "\\0")
        _native.log_exception(text.encode(errors="backslashreplace"), os.fsencode(file), line or 0)
    finally:
        try:
            _native.close_now()
        except _native.Error as failure:
            cause.add_note(f"warplog: {failure}")


def _spell(setting: object) -> bytes | None:
    if isinstance(setting, range) and setting.step == 1:
        setting = f"{setting.start}-{setting.stop - 1}"
    return None if setting is None else os.fsencode(str(setting))


def refuse_deferred(function: object) -> None:
    kinds = inspect.isgeneratorfunction, inspect.iscoroutinefunction, inspect.isasyncgenfunction
    if any(is_kind(function) for is_kind in kinds):
        raise TypeError(
            "a generator or coroutine runs after its call has returned; use `with` inside it"
        )


class _Block:
    """A context manager that is also a decorator, of functions that do their work when called."""

    def __init__(self, manager: Any) -> None:
        self._manager = manager

    def __enter__(self) -> None:
        self._manager.__enter__()

    def __exit__(self, *exception: object) -> Any:
        return self._manager.__exit__(*exception)

    def __call__(self, function: _Function) -> _Function:
        refuse_deferred(function)
        return cast(_Function, self._manager(function))


def block(generator: Callable[_Arguments, Iterator[None]]) -> Callable[_Arguments, _Block]:
    manager = contextlib.contextmanager(generator)
    return functools.wraps(generator)(lambda *given, **named: _Block(manager(*given, **named)))


def default_ring() -> str | None:
    """For a tracer, whose records are few: a ring in device memory takes a context of its own."""
    return None if os.environ.get("WARPLOG_RING") else "host"


def _open(*settings: bytes | None) -> None:
    while _abandoned:  # opening would wait for the same GPU, but deaf to Ctrl-C
        _await(_abandoned[-1])
        _abandoned.pop()
    with outside_step():
        try:
            _native.open(*settings)
        except KeyboardInterrupt as interrupt:  # it came while the log opened
            _close_now(interrupt)
            raise
        if tracer:
            tracer.begin_log()


def _is_orderly(cause: BaseException) -> bool:
    """A stop has its cause in the log, and has waited for the GPU."""
    is_exit = isinstance(cause, SystemExit) and not cause.code
    return is_exit or isinstance(cause, GeneratorExit | NotFiniteError)


@contextlib.contextmanager
def _log_opened(*settings: bytes | None) -> Iterator[None]:
    _open(*settings)
    try:
        if workers := multiprocessing.active_children():
            note("warplog.earlier_workers", len(workers))
        yield
    except BaseException as cause:
        if isinstance(cause, GeneratorExit) and sys.is_finalizing():
            # The block was never left. The library ends the log, once the exit status is known.
            with contextlib.suppress(_native.Error):  # the log has it too
                _native.flush()
        elif _is_orderly(cause):
            _close()
        else:
            _close_now(cause)
        raise
    _close()


@contextlib.contextmanager
def _standing_log_closed() -> Iterator[None]:
    """`logdump run` learns of every log, and gives the next standing one a name of its own."""
    global is_standing
    if not is_standing or multiprocessing.parent_process():
        yield
        return
    _close()
    is_standing = False
    try:
        yield
    finally:
        if not sys.is_finalizing():
            _open(*[None] * 5, _spell(default_ring()), *[None] * 5)
            is_standing = True


@block
def capture(
    out: str | os.PathLike[str] | None = None,
    *,
    filter: str | None = None,
    blocks: int | range | str | None = None,
    limit: int | str | None = None,
    when_full: str | None = None,
    ring: str | None = None,
    ring_size: int | str | None = None,
    keep: int | str | None = None,
    stop_on: str | None = None,
    allow_inf: Globs = None,
    allow_nan: Globs = None,
) -> Iterator[None]:
    """Keeps the log open for a `with` block, or for each call of a decorated function.

    Each argument is spelled as its WARPLOG_* variable is, which applies where it is None.

    The end of the block waits for the GPUs, and raises Error if the log could not be kept. An
    exception or Ctrl-C, also during that wait, is logged and closes the log at once.
    """
    path = None if out is None else os.fsencode(out)
    settings = (filter, blocks, limit, when_full, ring, ring_size, keep, stop_on)
    spelled = (path, *map(_spell, (*settings, list_of(allow_inf), list_of(allow_nan))))
    with _standing_log_closed(), _log_opened(*spelled):
        yield


def attach() -> None:
    """Lets kernels on the current GPU log, where that GPU came into use after `capture` began.

    `watch` and `bind` do this by themselves.
    """
    _native.attach()


def note(key: str, value: object) -> None:
    """Stores a key and a value with the log, for `logdump info` and File.notes."""
    _native.note(key, str(value))
