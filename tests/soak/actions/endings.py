"""How cells and kernels end."""
from ..languages import fill
from ..outcomes import expect, same
from ..record import Excusable
from ..session import Session
from .registry import action, named, python

STUBBORN = "import signal, time\nsignal.signal(signal.SIGINT, signal.SIG_IGN)\ntime.sleep(600)"


@action(4)
async def interrupt(session: Session) -> None:
    exchange = await session.start_running(session.language.wait)
    await session.ask("interrupt")
    await session.finish(exchange, "interrupted")
    await session.check_held()


@action(4)
async def interrupt_at_any_time(session: Session) -> None:
    exchange = session.start(fill(session.language.say, session.mark()))
    await session.ask("interrupt")
    await session.finish(exchange, None, "interrupted")
    await session.check_held()


@action(2)
async def timeout(session: Session) -> None:
    exchange = session.start(session.language.wait, timeout=session.rng.uniform(0.001, 0.05))
    await session.finish(exchange, "timeout")
    await session.check_held()


@action(0.2, python)
async def kill_after_grace(session: Session) -> None:
    expect(await session.start(STUBBORN, timeout=0.05).response, "timeout")
    await session.resynchronize()


@action(0.5)
async def query_while_busy(session: Session) -> None:
    exchange = await session.start_running(session.language.wait)
    answer = await session.send("is_complete", code="1").response
    await session.ask("interrupt")
    await session.finish(exchange, "interrupted")
    same(expect(answer)["status"], "complete")


@action(1)
async def restart(session: Session) -> None:
    doomed = [session.start(session.language.wait) for _ in range(session.rng.randrange(3))]
    session.generation = (await session.ask("restart"))["generation"]
    for exchange in doomed:
        expect(await exchange.response, "aborted")
    session.held = ""
    await session.check_held()
    await session.hold()


@action(1)
async def crash(session: Session) -> None:
    expect(await session.start(session.language.crash).response, "kernel_died")
    await session.resynchronize()


@action(0.5, named)
async def takeover(session: Session) -> None:
    rival = await session.client.connect()
    try:
        expect(await rival.ask("open", session=session.name, create=False, takeover=True))
        expect(await session.start("1").response, "stale_epoch")
    finally:
        await rival.finish()
        reopened = await session.send("open", create=False).response
    if expect(reopened)["origin"] != "live":
        raise Excusable("the session was lost")
    await session.check_held()
