"""A value's text as IPython prints it: wrapped containers, sorted sets, plain class names."""
from __future__ import annotations

from . import imports
from .layout import Layout

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator
    from typing import Any

    Form = Callable[["Printer", Any, bool], object]

# Types whose repr() is one line. By id, since hashing a class can run its metaclass's code.
_ATOMS = frozenset(map(id, (int, float, complex, bool, str, bytes, type(None))))

_REGEX_FLAGS = {
    1: "TEMPLATE", 2: "IGNORECASE", 4: "LOCALE", 8: "MULTILINE", 16: "DOTALL", 32: "UNICODE",
    64: "VERBOSE", 128: "DEBUG", 256: "ASCII",
}


def text_of(value: object) -> str:
    if id(type(value)) in _ATOMS:
        return repr(value)
    printer = Printer()
    printer.pretty(value)
    return printer.finish()


class Printer(Layout):
    """The `p` of `_repr_pretty_(self, p, cycle)`."""

    max_seq_length = 1000
    verbose = False

    def __init__(self) -> None:
        super().__init__()
        self.stack: list[int] = []

    def pretty(self, obj: object) -> None:
        if id(type(obj)) in _ATOMS:
            self.text(repr(obj))
            return
        cycle = id(obj) in self.stack
        self.stack.append(id(obj))
        self.begin_group()
        try:
            _form_for(_class_of(obj))(self, obj, cycle)
        finally:
            self.end_group()
            self.stack.pop()

    def separated(self, items: Iterable[Any], limit: int | None = None) -> Iterator[Any]:
        """Yields each item when it is due, having put a comma before it. Past `limit`: dots."""
        for index, item in enumerate(items):
            if index:
                self.text(",")
                self.breakable()
            if index == limit:
                self.text("...")
                return
            yield item

    def call(self, name: str, /, *args: object, **keywords: object) -> None:
        with self.group(), self.group(len(name) + 1, f"{name}(", ")"):
            labelled = [("", arg) for arg in args] + [(f"{k}=", v) for k, v in keywords.items()]
            for label, value in self.separated(labelled):
                if label:
                    with self.group(len(label), label):
                        self.pretty(value)
                else:
                    self.pretty(value)


class _Verbatim(str):
    def __repr__(self) -> str:
        return str(self)


def _class_of(value: object) -> type:
    """A proxy is printed as the class that it claims to have."""
    try:
        claimed = value.__class__
    except Exception:
        return type(value)
    return claimed if isinstance(claimed, type) else type(value)


def _form_for(cls: type) -> Form:
    """The most derived class that has a form or a __repr__ decides."""
    for base in cls.__mro__[:-1]:
        members = vars(base)
        if form := _FORMS.get(f"{getattr(base, '__module__', '')}.{base.__name__}"):
            return form
        if "_repr_pretty_" in members and callable(method := getattr(base, "_repr_pretty_")):
            return lambda printer, value, cycle: method(value, printer, cycle)
        if callable(members.get("__repr__")):
            return _by_repr
    return _instance if getattr(cls, "__repr__") is object.__repr__ else _by_repr


def _by_repr(printer: Printer, value: object, cycle: bool) -> None:
    lines = repr(value).splitlines()
    with printer.group():
        for index, line in enumerate(lines):
            if index:
                printer.break_()
            printer.text(line)


def _instance(printer: Printer, value: object, cycle: bool) -> None:
    with printer.group(1, "<", ">"):
        printer.pretty(_class_of(value))
        printer.text(f" at {id(value):#x}{' ...' if cycle else ''}")


def _full_name(named: Any) -> str:
    module = getattr(named, "__module__", None)
    name = getattr(named, "__qualname__", named.__name__)
    return f"{module}.{name}" if module and module != "builtins" else str(name)


def _class(printer: Printer, cls: object, cycle: bool) -> None:
    if next(meta for meta in type(cls).__mro__ if "__repr__" in vars(meta)) is type:
        printer.text(_full_name(cls))
    else:
        _by_repr(printer, cls, cycle)


def _function(printer: Printer, function: Any, cycle: bool) -> None:
    with imports.standard_library():
        import inspect
        try:
            signature = str(inspect.signature(function))
        except ValueError:
            signature = ""
    printer.text(f"<function {_full_name(function)}{signature}>")


def _items(printer: Printer, items: Iterable[object], cycle: bool, start: str, end: str) -> None:
    if cycle:
        printer.text(f"{start}...{end}")
        return
    with printer.group(len(start), start, end):
        for item in printer.separated(items, printer.max_seq_length or None):
            printer.pretty(item)


def _list(printer: Printer, items: list[object], cycle: bool) -> None:
    _items(printer, items, cycle, "[", "]")


def _tuple(printer: Printer, items: tuple[object, ...], cycle: bool) -> None:
    _items(printer, items, cycle, "(", ",)" if len(items) == 1 and not cycle else ")")


def _in_order(items: Any) -> Any:
    for key in None, str:
        try:
            return sorted(items, key=key)
        except Exception:
            continue
    return items


def _set(start: str, end: str) -> Form:
    def form(printer: Printer, items: Any, cycle: bool) -> None:
        if len(items) == 0:
            printer.text(f"{type(items).__name__}()")
        else:
            is_cut = 0 < printer.max_seq_length <= len(items)
            _items(printer, items if is_cut else _in_order(items), cycle, start, end)
    return form


def _mapping(start: str, end: str) -> Form:
    def form(printer: Printer, mapping: Any, cycle: bool) -> None:
        if cycle:
            printer.text("{...}")
            return
        with printer.group(len(start), start, end):
            for key in printer.separated(mapping.keys(), printer.max_seq_length or None):
                printer.pretty(key)
                printer.text(": ")
                printer.pretty(mapping[key])
    return form


def _constructor(arguments: Callable[[Any], list[object]],
                 keywords: Callable[[Any], dict[str, object]] = lambda value: {},
                 name: str | None = None) -> Form:
    """For a container that is shown as the call which would make it."""
    def form(printer: Printer, value: object, cycle: bool) -> None:
        callee = name or _class_of(value).__name__
        if cycle:
            printer.call(callee, _Verbatim("..."))
        else:
            printer.call(callee, *arguments(value), **keywords(value))
    return form


def _exception(printer: Printer, error: BaseException, cycle: bool) -> None:
    printer.call(_full_name(_class_of(error)), *([_Verbatim("...")] if cycle else error.args))


def _super(printer: Printer, proxy: Any, cycle: bool) -> None:
    with printer.group(8, "<super: ", ">"):
        for part in printer.separated([proxy.__thisclass__, proxy.__self__]):
            printer.pretty(part)


def _regex(printer: Printer, regex: Any, cycle: bool) -> None:
    pattern = "r" + repr(regex.pattern).replace("\\\\", "\\")
    flags = "|".join(f"re.{name}" for bit, name in _REGEX_FLAGS.items() if regex.flags & bit)
    printer.call("re.compile", *map(_Verbatim, filter(None, (pattern, flags))))


# By name, so that none of these modules has to be imported.
_FORMS: dict[str, Form] = {
    "builtins.list": _list,
    "builtins.tuple": _tuple,
    "builtins.set": _set("{", "}"),
    "builtins.frozenset": _set("frozenset({", "})"),
    "builtins.dict": _mapping("{", "}"),
    "builtins.mappingproxy": _mapping("mappingproxy({", "})"),
    "builtins.type": _class,
    "builtins.function": _function,
    "builtins.builtin_function_or_method": _function,
    "builtins.super": _super,
    "builtins.BaseException": _exception,
    "collections.Counter": _constructor(lambda counts: [dict(counts)] if counts else []),
    "collections.OrderedDict": _constructor(lambda pairs: [list(pairs.items())] if pairs else []),
    "collections.UserList": _constructor(lambda wrapper: [wrapper.data]),
    "collections.defaultdict": _constructor(lambda pairs: [pairs.default_factory, dict(pairs)]),
    "collections.deque": _constructor(
        lambda queue: [list(queue)],
        lambda queue: {} if queue.maxlen is None else {"maxlen": queue.maxlen}),
    "os._Environ": _mapping("environ{", "}"),
    "re.Pattern": _regex,
    "types.SimpleNamespace": _constructor(lambda value: [], vars, name="namespace"),
}
