"""Tracked files, and isolated forks."""
from ..connection import Frame
from ..outcomes import same
from ..record import Excusable
from ..session import Session
from .registry import action, tracked
from .stored import store

MODIFIED = [{"path": "kept", "change": "modified"}]


def require_tracking(response: Frame) -> None:
    """A tracker may have been killed, or have had no room on the disk, and then says so."""
    if any(guard["kind"] == "files" for guard in response["guards"]):
        raise Excusable("a file was not tracked")


async def check_file(session: Session, mark: str) -> None:
    same((await session.run(session.language.fetch))["stdout"], mark + "\n")


@action(1.5, tracked)
async def undo_files(session: Session) -> None:
    mark = await store(session)
    await store(session, protect=True)
    undone = await session.ask("undo", files=True)
    require_tracking(undone)
    same(undone["changed"], MODIFIED)
    await check_file(session, mark)
    await session.check_held()


@action(1)
async def isolate_and_merge(session: Session) -> None:
    mark = await store(session)
    if session.rng.random() < 0.5:
        # Enough for an overlay.
        await session.ask("tool", tool="write_file",
                          arguments={"path": "large", "content": "x" * 70_000})
    one, other = [await session.fork(isolate=True) for _ in range(2)]
    await one.check_held()
    merged = await store(one)
    await check_file(other, mark)
    await check_file(session, mark)
    same((await one.ask("changes"))["changed"], MODIFIED)
    same((await one.ask("merge"))["changed"], MODIFIED)
    for fork in one, other:
        await fork.ask("close")
    session.owners |= one.owners
    await check_file(session, merged)
