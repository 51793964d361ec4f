"""Fits text to a width by breaking groups, outermost first.

The methods are those that `_repr_pretty_` implementations call on IPython's printer, and lines
break where IPython breaks them.
"""
from __future__ import annotations


class _Group:
    __slots__ = "depth", "is_broken", "open_gaps"

    def __init__(self, depth: int) -> None:
        self.depth = depth
        self.is_broken = False
        self.open_gaps = 0


class _Gap:
    """A place where the line may yet break, and the text from there to the next."""

    __slots__ = "group", "separator", "indentation", "following"

    def __init__(self, group: _Group, separator: str, indentation: int) -> None:
        self.group = group
        self.separator = separator
        self.indentation = indentation
        self.following = ""


class _Block:
    """The context manager that group() and indent() return."""

    def __init__(self, layout: Layout, indent: int, brackets: tuple[str, str] | None) -> None:
        self._layout = layout
        self._indent = indent
        self._brackets = brackets

    def __enter__(self) -> None:
        if self._brackets:
            self._layout.begin_group(self._indent, self._brackets[0])
        else:
            self._layout.indentation += self._indent

    def __exit__(self, *exception: object) -> None:
        if self._brackets:
            self._layout.end_group(self._indent, self._brackets[1])
        else:
            self._layout.indentation -= self._indent


class Layout:
    newline = "\n"
    max_width = 79

    def __init__(self) -> None:
        self.indentation = 0
        self._settled: list[str] = []
        self._settled_width = 0  # of its last line
        self._gaps: list[_Gap] = []
        self._gaps_width = 0
        self._nesting = [_Group(0)]
        self._candidates = [self._nesting.copy()]  # for breaking, by depth

    def text(self, text: str) -> None:
        if self._gaps:
            self._gaps[-1].following += text
            self._gaps_width += len(text)
            self._fit()
        else:
            self._settle(text)

    def breakable(self, sep: str = " ") -> None:
        """Adds `sep`, or a new line if the innermost group does not fit."""
        group = self._nesting[-1]
        if group.is_broken:
            self.flush()
            self._start_line(self.indentation)
        else:
            self._gaps.append(_Gap(group, sep, self.indentation))
            group.open_gaps += 1
            self._gaps_width += len(sep)
            self._fit()

    def break_(self) -> None:
        """Starts a new line."""
        self._break_outermost()
        self.flush()
        self._start_line(self.indentation)

    def begin_group(self, indent: int = 0, open: str = "") -> None:
        if open:
            self.text(open)
        group = _Group(len(self._nesting))
        self._nesting.append(group)
        if group.depth == len(self._candidates):
            self._candidates.append([])
        self._candidates[group.depth].append(group)
        self.indentation += indent

    def end_group(self, dedent: int = 0, close: str = "") -> None:
        self.indentation -= dedent
        self._retire_if_settled(self._nesting.pop())
        if close:
            self.text(close)

    def group(self, indent: int = 0, open: str = "", close: str = "") -> _Block:
        return _Block(self, indent, (open, close))

    def indent(self, indent: int) -> _Block:
        return _Block(self, indent, None)

    def flush(self) -> None:
        while self._gaps:
            self._close_first_gap()

    def finish(self) -> str:
        self.flush()
        return "".join(self._settled)

    def _settle(self, text: str) -> None:
        self._settled.append(text)
        self._settled_width += len(text)

    def _start_line(self, indentation: int) -> None:
        self._settled.append(self.newline + " " * indentation)
        self._settled_width = indentation

    def _fit(self) -> None:
        while self._settled_width + self._gaps_width > self.max_width and self._break_outermost():
            pass

    def _break_outermost(self) -> bool:
        """Breaks the last of the shallowest groups with a gap, and those around it."""
        for peers in self._candidates:
            for from_end, group in enumerate(reversed(peers)):
                if group.open_gaps:
                    # IPython removes the group that is as far from the start as this is from the
                    # end. So if a dictionary's key is broken, its value stays on one line.
                    del peers[from_end]
                    group.is_broken = True
                    while group.open_gaps:
                        self._close_first_gap()
                    return True
            while peers:
                peers.pop().is_broken = True
        return False

    def _close_first_gap(self) -> None:
        gap = self._gaps.pop(0)
        self._gaps_width -= len(gap.separator) + len(gap.following)
        gap.group.open_gaps -= 1
        if gap.group.is_broken:
            self._start_line(gap.indentation)
        else:
            self._retire_if_settled(gap.group)
            self._settle(gap.separator)
        self._settle(gap.following)

    def _retire_if_settled(self, group: _Group) -> None:
        peers = self._candidates[group.depth]
        if not group.open_gaps and group in peers:
            peers.remove(group)
