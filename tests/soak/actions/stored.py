"""Checkpoints."""
from ..languages import fill
from ..outcomes import expect, same, within
from ..record import Excusable
from ..session import Session
from .registry import action, managed, named, not_remote


async def store(session: Session, protect: bool = False) -> str:
    mark = session.mark()
    language = session.language
    exchange = session.start(fill(language.store, mark) + "\n" + language.fetch, protect=protect)
    if (await session.finish(exchange, None, language.failure))["stdout"] != mark + "\n":
        raise Excusable("a cell could not write a file")
    return mark


async def check_stored(session: Session, mark: str) -> None:
    await session.resynchronize()
    same((await session.run(session.language.fetch))["stdout"], mark + "\n")


@action(0.7, not_remote)
async def checkpoint(session: Session) -> None:
    mark = await store(session)
    taken = (await session.ask("checkpoint"))["checkpoint"]
    same((await session.ask("checkpoints"))["checkpoints"][-1]["checkpoint"], taken)
    await store(session)
    await session.ask("restore", checkpoint=taken, overwrite=True)
    await check_stored(session, mark)
    if session.rng.random() < 0.5:
        await session.ask("drop", checkpoint=taken)


@action(0.3, not_remote)
async def fork_from_checkpoint(session: Session) -> None:
    mark = await store(session)
    child = await session.fork(checkpoint=(await session.ask("checkpoint"))["checkpoint"])
    await check_stored(child, mark)
    await child.ask("close")


@action(0.5, not_remote, named, managed)
async def keep_and_resume(session: Session) -> None:
    mark = await store(session)
    await session.ask("close", keep=True)
    origin = expect(await session.connection.ask("open", **session.options()))["origin"]
    # To close what has gone is no error.
    if origin == "new" and session.kind.place == "durable":
        raise Excusable("the session was lost with its durable supervisor")
    same(origin, "checkpoint")
    await check_stored(session, mark)


@action(0.5, not_remote, named)
async def history(session: Session) -> None:
    await session.hold()
    page = await session.ask("history")
    while page["next"] is not None:
        page = await session.ask("history", **{"from": page["next"]})
    within(session.held, page["cells"][-1]["code"])
