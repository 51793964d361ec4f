"""Snapshots, protected cells and forks."""
from ..outcomes import expect
from ..record import Excusable
from ..session import Session
from .registry import action


@action(1.5)
async def snapshot(session: Session) -> None:
    taken, held = (await session.ask("snapshot"))["snapshot"], session.held
    for _ in range(session.rng.randint(1, 2)):
        await session.hold()
        await session.ask("restore", snapshot=taken)
        session.held = held
        await session.check_held()
    await session.ask("drop", snapshot=taken)


@action(1.5)
async def undo(session: Session) -> None:
    held = session.held
    await session.hold(protect=True)
    await session.ask("undo")
    session.held = held
    await session.check_held()


@action(0.7)
async def recover(session: Session) -> None:
    exchange = session.start(session.language.crash, protect=True)
    if not expect(await exchange.response, "kernel_died").get("recovered"):
        raise Excusable("a protected cell was not recovered")
    await session.check_held()


@action(1.5)
async def fork(session: Session) -> None:
    family = [session]
    for _ in range(session.rng.randint(1, 3)):
        family.append(await session.rng.choice(family).fork(files=session.rng.random() < 0.5))
        await family[-1].check_held()
        await family[-1].hold()
    session.rng.shuffle(family)
    for member in family:
        await member.check_held()
        if member is not session:
            await member.ask("close")
