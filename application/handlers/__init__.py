"""The handlers, by subject. Every module here is imported, which adds its operations to the registry."""

from importlib import import_module
from pkgutil import iter_modules

from ..registry import OPERATIONS

__all__ = ["OPERATIONS"]

for _module in iter_modules(__path__):
    import_module(f".{_module.name}", __name__)
