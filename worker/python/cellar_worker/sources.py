"""The text of past cells, kept where tracebacks, warnings, pdb and `inspect` look for it."""
from __future__ import annotations

from types import FunctionType

from . import imports

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Past either limit, the oldest cells are forgotten. The newest is always kept.
MAX_CELLS = 10_000
MAX_CHARACTERS = 20_000_000

texts: dict[str, str] = {}  # by file name, oldest first
_characters = 0
_linecache: Any = None


def install() -> None:
    imports.when_imported("linecache", _adapt_linecache)
    imports.when_imported("inspect", _adapt_inspect)


def remember(filename: str, text: str) -> None:
    global _characters
    _characters -= len(texts.pop(filename, ""))
    while texts and (len(texts) >= MAX_CELLS or _characters + len(text) > MAX_CHARACTERS):
        oldest = next(iter(texts))
        _characters -= len(texts.pop(oldest))
        if _linecache:
            _linecache.cache.pop(oldest, None)
    texts[filename] = text
    _characters += len(text)


def split(text: str) -> list[str]:
    """Lines as the compiler counts them, which str.splitlines() does not."""
    lines = text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n").split("\n")
    return [line + "\n" for line in lines]


def line(filename: str, lineno: int) -> str | None:
    lines = split(texts[filename]) if filename in texts else []
    return lines[lineno - 1] if 0 < lineno <= len(lines) else None


def _adapt_linecache(linecache: Any) -> None:
    """Makes linecache load a cell as it would a file: on demand, and again after clearcache()."""
    global _linecache
    _linecache = linecache
    load_file = linecache.updatecache

    def updatecache(filename: str, module_globals: object = None) -> Any:
        text = texts.get(filename)
        if text is None:
            return load_file(filename, module_globals)
        lines = split(text)
        # With no time of modification, checkcache() leaves the entry alone.
        linecache.cache[filename] = len(text), None, lines, filename
        return lines

    linecache.updatecache = updatecache


def _adapt_inspect(inspect: Any) -> None:
    """inspect looks for a class in its module's file, and __main__ has none."""
    find_file = inspect.getfile

    def getfile(object: Any) -> Any:
        in_main = isinstance(object, type) and object.__module__ == "__main__"
        return (_cell_defining(object) if in_main else None) or find_file(object)

    getfile.__doc__ = find_file.__doc__
    inspect.getfile = getfile


def _cell_defining(cls: type) -> str | None:
    for member in vars(cls).values():
        if (isinstance(member, FunctionType) and member.__code__.co_filename in texts
                and member.__qualname__.startswith(cls.__qualname__ + ".")):
            return member.__code__.co_filename
    headers = [f"class {cls.__name__}{suffix}" for suffix in "(:["]
    newest_first = reversed(texts.items())
    return next((name for name, text in newest_first if any(h in text for h in headers)), None)
