"""Every kind of copy, of a kernel whose threads are busy."""
import dataclasses

from ..outcomes import expect
from ..record import Excusable
from ..session import Session
from ..connection import Frame
from .registry import action, python

# The exception is of a kind that harm explains.
CHECK = "if 'busy' not in globals(): raise OSError('the variables were lost')\nbusy.check()"


def require_threads(made: Frame, checked: Frame) -> None:
    """A copy lacks the threads if they were slow to stop, which harm can cause. A guard says so."""
    guards = made.get("guards", []) + checked.get("guards", [])
    if not checked["ok"] and (excuses := [one for one in guards if one["kind"] == "threads"]):
        raise Excusable(excuses[0]["message"])
    expect(checked)


async def check(session: Session, made: Frame) -> None:
    require_threads(made, await session.start(CHECK).response)


async def restore(session: Session) -> None:
    taken = (await session.ask("snapshot"))["snapshot"]
    await session.run(CHECK)
    for _ in range(2):
        await check(session, await session.ask("restore", snapshot=taken))
    await session.ask("drop", snapshot=taken)


async def undo(session: Session) -> None:
    await session.run(CHECK, protect=True)
    await check(session, await session.ask("undo"))


async def recover(session: Session) -> None:
    response = await session.start(session.language.crash, protect=True).response
    if not expect(response, "kernel_died").get("recovered"):
        raise Excusable("a protected cell was not recovered")
    await check(session, response)


async def fork(session: Session) -> None:
    child = await session.fork(files=session.rng.random() < 0.5)
    try:
        await check(child, child.opened)
    finally:
        await child.send("close").response
    await session.run(CHECK)


async def background(session: Session) -> None:
    started = await session.ask("execute", code=CHECK, background=True)
    require_threads(started, await session.send("attach", run=started["run"]).response)
    await session.run(CHECK)


@action(0.1, python)
async def busy_threads(other: Session) -> None:
    """In a session of its own, since the threads never end."""
    session = Session(other.client, dataclasses.replace(other.kind, has_documents=False))
    try:
        await session.open()
        await session.run(session.client.testbed.busy_cell)
        await session.run(CHECK)
        for copy in session.rng.sample([restore, undo, recover, fork, background], 5):
            await copy(session)
    finally:
        await session.send("close").response
        session.client.testbed.remove_workspace(session.tag)
