"""The list of acts, with how often each is chosen and the sessions that it suits.

An act leaves its session idle, and as the Session describes it, or else raises a Surprise.
"""
import dataclasses
from collections.abc import Awaitable, Callable

from ..languages import PYTHON, R
from ..session import Kind, Session

Play = Callable[[Session], Awaitable[None]]
Condition = Callable[[Kind], bool]


@dataclasses.dataclass(frozen=True)
class Act:
    name: str
    play: Play
    weight: float
    conditions: tuple[Condition, ...]

    def suits(self, kind: Kind) -> bool:
        return all(condition(kind) for condition in self.conditions)


ACTS: list[Act] = []


def act(weight: float, *conditions: Condition) -> Callable[[Play], Play]:
    def add(play: Play) -> Play:
        ACTS.append(Act(play.__name__, play, weight, conditions))
        return play

    return add


def favor(name: str) -> None:
    """Gives an act as much weight as all have together."""
    total = sum(each.weight for each in ACTS)
    ACTS[:] = [dataclasses.replace(each, weight=total) if each.name == name else each
               for each in ACTS]


def python(kind: Kind) -> bool:
    return kind.language is PYTHON


def not_r(kind: Kind) -> bool:
    return kind.language is not R


def named(kind: Kind) -> bool:
    return kind.is_named


def near(kind: Kind) -> bool:
    return kind.place != "far"


def managed(kind: Kind) -> bool:
    return not kind.has_host_workspace
