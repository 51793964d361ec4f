"""Checkpoints."""
from ..languages import fill
from ..outcomes import expect, same, within
from ..record import Casualty
from ..session import Session
from .repertoire import act, managed, named, near


async def store(session: Session) -> str:
    mark = session.mark()
    language = session.language
    exchange = session.start(fill(language.store, mark) + "\n" + language.fetch)
    if (await session.finish(exchange, None, language.failure))["stdout"] != mark + "\n":
        raise Casualty("a cell could not write a file")
    return mark


async def check_stored(session: Session, mark: str) -> None:
    await session.take_stock()
    same((await session.run(session.language.fetch))["stdout"], mark + "\n")


@act(0.7, near)
async def checkpoint(session: Session) -> None:
    mark = await store(session)
    taken = (await session.ask("checkpoint"))["checkpoint"]
    same((await session.ask("checkpoints"))["checkpoints"][-1]["checkpoint"], taken)
    await store(session)
    await session.ask("restore", checkpoint=taken, overwrite=True)
    await check_stored(session, mark)
    if session.dice.random() < 0.5:
        await session.ask("drop", checkpoint=taken)


@act(0.3, near)
async def fork_from_checkpoint(session: Session) -> None:
    mark = await store(session)
    child = await session.fork(checkpoint=(await session.ask("checkpoint"))["checkpoint"])
    await check_stored(child, mark)
    await child.ask("close")


@act(0.5, near, named, managed)
async def keep_and_resume(session: Session) -> None:
    mark = await store(session)
    await session.ask("close", keep=True)
    origin = expect(await session.wire.ask("open", **session.options()))["origin"]
    # To close what has gone is no error.
    if origin == "new" and session.kind.place == "durable":
        raise Casualty("the session was lost with its holder")
    same(origin, "checkpoint")
    await check_stored(session, mark)


@act(0.5, near, named)
async def history(session: Session) -> None:
    await session.hold()
    page = await session.ask("history")
    while page["next"] is not None:
        page = await session.ask("history", **{"from": page["next"]})
    within(session.held, page["cells"][-1]["code"])
