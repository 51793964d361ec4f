"""What a session has done to its workspace's files."""
from dataclasses import dataclass
from typing import Any, Literal, TypedDict

from ._connection import Frame


class Change(TypedDict):
    """One file, by its path relative to the workspace."""

    path: str
    change: Literal["added", "modified", "deleted"]


@dataclass(frozen=True, kw_only=True)
class Changes:
    """`changed_omitted` counts the files that did not fit in `changed`."""

    changed: list[Change]
    changed_omitted: int
    patch: str | None
    guards: list[dict[str, Any]]


def changes_from(response: Frame) -> Changes:
    return Changes(changed=response["changed"], changed_omitted=response.get("changed_omitted", 0),
                   patch=response.get("patch"), guards=response.get("guards", []))


class Undone(list[str]):
    """The first lines of the cells that were undone, newest first.

    `changed` has what an undo with files has written. `summary` is for the user to read.
    """

    changed: list[Change] | None = None
    summary: str = ""


def undone_from(response: Frame) -> Undone:
    # An older supervisor names no cells.
    undone = Undone(response.get("undone", ()))
    undone.changed, undone.summary = response.get("changed"), response.get("summary", "")
    return undone
