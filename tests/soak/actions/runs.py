"""Background runs, and runs with ids of the client's."""
from ..languages import fill
from ..outcomes import expect, same
from ..session import Session
from .cells import streamed
from .registry import action


@action(1.5)
async def background(session: Session) -> None:
    mark = session.mark()
    run = (await session.ask("execute", code=fill(session.language.say, mark),
                             background=True))["run"]
    await session.check_held()
    exchange = session.send("attach", run=run)
    response = expect(await exchange.response)
    same((response["state"], response["stdout"]), ("exited", mark + "\n"))
    same(streamed(exchange, "stdout"), mark + "\n")


@action(1)
async def cancel(session: Session) -> None:
    run = (await session.ask("execute", code=session.language.wait, background=True))["run"]
    subscriber = session.send("attach", run=run)
    glance = await session.send("attach", run=run, wait=session.rng.uniform(0, 0.02)).response
    await session.ask("cancel", run=run)
    same(expect(glance)["state"], "running")
    same(expect(await subscriber.response, "aborted")["state"], "killed")
    rows = (await session.ask("runs"))["runs"]
    same([row["state"] for row in rows if row["run"] == run], ["killed"])


@action(8)
async def sent_twice(session: Session) -> None:
    mark = session.mark()
    twins = [session.start(fill(session.language.say, mark), run=mark) for _ in range(2)]
    for exchange in twins:
        same((await session.finish(exchange))["stdout"], mark + "\n")
