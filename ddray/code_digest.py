"""A key that changes when a user edits their code. It stands in for the version that people forget to raise."""

import ast
import inspect
import re
import textwrap
from collections.abc import Mapping
from functools import cached_property, partial
from types import FunctionType
from typing import Any

from ddray.keys import make_key

_PLAIN = (str, bytes, int, float, tuple, frozenset)
_INSTALLED = ("builtins", "abc", "typing", "ddray", "sklearn", "numpy", "scipy")


def code_digest(code: object) -> str:
    """Covers functions with their constants and their own module's helpers, classes, and estimators' parameters."""
    return make_key(_essence(code, set()))


def _essence(value: Any, seen: set[int]) -> Any:
    essence = partial(_essence, seen=seen)
    if isinstance(value, type | FunctionType):
        if id(value) in seen or (value.__module__ or "").partition(".")[0] in _INSTALLED:
            return value.__qualname__
        seen.add(id(value))
    match value:
        case type():
            members = {
                name: each for name, each in vars(value).items() if not re.match("__(?!init__|call__)|_abc", name)
            }
            return essence([members, value.__bases__])
        case FunctionType():
            named = inspect.getclosurevars(value)
            used = {
                name: each
                for name, each in named.globals.items()
                if isinstance(each, _PLAIN) or getattr(each, "__module__", None) == value.__module__
            }
            return [_source(value), essence([used, named.nonlocals])]
        case partial():
            return essence([value.func, value.args, value.keywords])
        case property() | cached_property() | classmethod() | staticmethod():
            return essence(getattr(value, "fget", None) or getattr(value, "func", None) or value.__func__)  # type: ignore[union-attr]
        case Mapping():
            return sorted((str(name), essence(each)) for name, each in value.items())
        case list() | tuple():
            return [essence(each) for each in value]
        case set() | frozenset():
            return sorted(map(repr, value))
        case _ if hasattr(value, "get_params"):
            return essence([type(value), value.get_params(deep=False)])
    return re.sub(" at 0x[0-9a-f]+", "", repr(value))


def _source(function: FunctionType) -> str:
    """Without comments and layout. A lambda, or what was typed at a prompt, has only its bytecode to go by."""
    try:
        return ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(function))))
    except OSError, SyntaxError:
        code = function.__code__
        return repr((code.co_code, code.co_names, [each for each in code.co_consts if isinstance(each, _PLAIN)]))
