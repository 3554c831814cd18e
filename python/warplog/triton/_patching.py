"""Wraps the functions of Triton and PyTorch that have no hook of their own."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

Wrapper = Callable[..., Any]


def wrap(owner: Any, name: str) -> Callable[[Wrapper], None]:
    """Has the decorated function called in place of one of `owner`, with that as first argument."""

    def replace(wrapper: Wrapper) -> None:
        original = getattr(owner, name, None)
        if original is None:
            raise ImportError(
                f"warplog.triton does not support this version of {owner.__name__},"
                f" which lacks {name}"
            )

        @functools.wraps(original)
        def wrapped(*arguments: Any, **keywords: Any) -> Any:
            return wrapper(original, *arguments, **keywords)

        is_static = isinstance(inspect.getattr_static(owner, name), staticmethod)
        setattr(owner, name, staticmethod(wrapped) if is_static else wrapped)

    return replace
