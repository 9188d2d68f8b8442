"""Regular expressions that users wrote. RE2 runs them in linear time, where Python's `re` could take for ever."""

from functools import lru_cache
from importlib import import_module
from typing import Any

_re2: Any = import_module("re2")  # it has no type annotations


@lru_cache(maxsize=1024)
def compiled(pattern: str) -> Any:
    """Raises ValueError with the cause."""
    options = _re2.Options()
    options.log_errors = False
    try:
        return _re2.compile(pattern, options)
    except _re2.error as error:
        cause = error.args[0]
        raise ValueError(cause.decode(errors="replace") if isinstance(cause, bytes) else cause) from None
