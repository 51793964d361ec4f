"""The list of actions, with how often each is chosen and the sessions that it suits.

An action leaves its session idle, and as the Session describes it, or else raises a Failure.
"""
import dataclasses
from collections.abc import Awaitable, Callable

from ..languages import PYTHON, R
from ..session import Kind, Session

Perform = Callable[[Session], Awaitable[None]]
Condition = Callable[[Kind], bool]


@dataclasses.dataclass(frozen=True)
class Action:
    name: str
    perform: Perform
    weight: float
    conditions: tuple[Condition, ...]

    def suits(self, kind: Kind) -> bool:
        return all(condition(kind) for condition in self.conditions)


ACTIONS: list[Action] = []


def action(weight: float, *conditions: Condition) -> Callable[[Perform], Perform]:
    def add(perform: Perform) -> Perform:
        ACTIONS.append(Action(perform.__name__, perform, weight, conditions))
        return perform

    return add


def favor(name: str) -> None:
    """Gives an action as much weight as all have together."""
    total = sum(each.weight for each in ACTIONS)
    ACTIONS[:] = [dataclasses.replace(each, weight=total) if each.name == name else each
                  for each in ACTIONS]


def python(kind: Kind) -> bool:
    return kind.language is PYTHON


def not_r(kind: Kind) -> bool:
    return kind.language is not R


def named(kind: Kind) -> bool:
    return kind.is_named


def not_remote(kind: Kind) -> bool:
    return kind.place != "remote"


def managed(kind: Kind) -> bool:
    return not kind.has_host_workspace


def tracked(kind: Kind) -> bool:
    return kind.tracks_files


def has_network(kind: Kind) -> bool:
    return kind.has_network
