"""A digest of a Python object and of all the user's code and values that it leads to.

It is the same in every process, which a pickle is not.
"""

import copyreg
import hashlib
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

# Their results follow from their arguments and their versions alone.
KNOWN_LIBRARIES = {"lsm_cloud", "numpy", "pandas", "scipy", "sklearn"}


def code_digest(value: Any) -> tuple[str, bool]:
    """The digest, and whether it is complete: other code may read what no digest can see."""
    walk = _Walk()
    return walk.describe(value)[:20], walk.complete


@dataclass
class _Walk:
    complete: bool = True
    met: dict[int, tuple[Any, str]] = field(default_factory=dict)
    """Each object and its digest, by its address, which it keeps for as long as it is held."""

    def describe(self, value: Any) -> str:
        """A text that stands for the value."""
        if type(value) in (str, int, float, complex, bool) or value is None:
            return repr(value)
        if type(value) is bytes:
            return hashlib.sha256(value).hexdigest()
        if id(value) not in self.met:
            self.met[id(value)] = value, "itself"
            try:
                parts = self._parts(value)
            except Exception:
                # An object may refuse in any way to be taken apart, as a lock or a file does.
                parts, self.complete = type(value).__qualname__, False
            self.met[id(value)] = value, hashlib.sha256(repr(parts).encode()).hexdigest()
        return self.met[id(value)][1]

    def _parts(self, value: Any) -> Any:
        if isinstance(value, ModuleType | type | FunctionType):
            return self._definition(value)
        if type(value) in (list, tuple):
            return type(value).__name__, [self.describe(member) for member in value]
        if isinstance(value, set | frozenset):
            return "set", sorted(map(self.describe, value))
        if type(value) is dict:
            return "dict", self.describe(sorted(value.items(), key=lambda item: repr(item[0])))
        if isinstance(value, CodeType):
            return value.co_code, value.co_names, self.describe(value.co_consts)
        if isinstance(value, MethodType):
            return self.describe((value.__func__, value.__self__))
        if isinstance(value, property):
            return self.describe((value.fget, value.fset))
        # A static or class method, and a function that is cached or compiled.
        if "__wrapped__" in dir(value):
            return self.describe(value.__wrapped__)
        reduce = copyreg.dispatch_table.get(type(value))
        reduced = reduce(value) if reduce else value.__reduce_ex__(4)
        if isinstance(reduced, str):
            return reduced
        return self.describe([list(p) if isinstance(p, Iterator) else p for p in reduced])

    def _definition(self, defined: Any) -> Any:
        """A library's module, class or function by its version, and the user's by its content."""
        name = getattr(defined, "__qualname__", defined.__name__)
        home = vars(defined)["__name__"] if isinstance(defined, ModuleType) else defined.__module__
        if isinstance(defined, FunctionType):
            home = defined.__globals__.get("__name__", "")
        package = home.partition(".")[0]
        if package in sys.stdlib_module_names:
            return home, name
        self.complete &= package in KNOWN_LIBRARIES
        root = getattr(sys.modules.get(package), "__dict__", {})
        installed = package != "__main__" and "-packages" in (root.get("__file__") or "")
        if installed or package in KNOWN_LIBRARIES:
            # A library's decorator may stand around the user's function.
            wrapped = vars(defined).get("__wrapped__")
            return home, name, self.describe((root.get("__version__"), wrapped))
        return home, name, self.describe(_content(defined))


def _content(defined: Any) -> Any:
    """All that a module or class holds, or a function's code and every value that it can name."""
    if not isinstance(defined, FunctionType):
        return getattr(defined, "__bases__", ()), _without_bookkeeping(vars(defined))
    scope, enclosed = defined.__globals__, []
    for cell in defined.__closure__ or ():
        with suppress(ValueError):
            enclosed.append(cell.cell_contents)
    named = {name: scope[name] for name in _names(defined.__code__) if name in scope}
    defaults = defined.__defaults__, defined.__kwdefaults__
    return defined.__code__, defaults, enclosed, named, vars(defined)


def _without_bookkeeping(members: Mapping[str, Any]) -> dict[str, Any]:
    """Python notes line numbers and caches under names such as `__firstlineno__`."""
    return {
        name: member
        for name, member in members.items()
        if not name.startswith("__") or isinstance(member, FunctionType)
    }


def _names(code: CodeType) -> Iterator[str]:
    """Those that the code uses, also within its comprehensions and inner functions."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
