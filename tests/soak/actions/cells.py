"""Cells, their output, and queries."""
from ..languages import BASH, fill
from ..outcomes import expect, same, within
from ..record import Excusable
from ..testbed import MAX_OUTPUT
from ..session import Session
from ..connection import Exchange
from .registry import action, python


def streamed(exchange: Exchange, name: str) -> str:
    same([frame["seq"] for frame in exchange.frames], list(range(len(exchange.frames))))
    return "".join(frame["text"] for frame in exchange.frames if frame.get("name") == name)


@action(100)
async def pipeline(session: Session) -> None:
    marks = [session.mark() for _ in range(session.rng.randint(1, 40))]
    exchanges = [session.start(fill(session.language.say, mark)) for mark in marks]
    for mark, exchange in zip(marks, exchanges):
        same((await session.finish(exchange))["stdout"], mark + "\n")


@action(60)
async def variables(session: Session) -> None:
    await session.check_held()
    await session.hold()


@action(40)
async def stream(session: Session) -> None:
    out, err = [[session.mark() for _ in range(session.rng.randint(1, 5))] for _ in range(2)]
    lines = [fill(session.language.say, mark) for mark in out]
    lines += [fill(session.language.complain, mark) for mark in err]
    exchange = session.start("\n".join(lines), stream=True)
    response = await session.finish(exchange)
    for name, marks in ("stdout", out), ("stderr", err):
        same(response[name], "\n".join(marks) + "\n")
        same(streamed(exchange, name), response[name])


@action(15)
async def failure(session: Session) -> None:
    mark = session.mark()
    exchange = session.start(fill(session.language.fail, mark))
    within(mark, await session.finish(exchange, session.language.failure))


@action(3)
async def big_output(session: Session) -> None:
    size = session.rng.choice([MAX_OUTPUT, MAX_OUTPUT + 1, 5 * MAX_OUTPUT])
    response = await session.run(fill(session.language.flood, size),
                                 stream=session.rng.random() < 0.5)
    same(response["omitted"]["stdout"], size - MAX_OUTPUT)


@action(0.5)
async def slow_reader(session: Session) -> None:
    exchanges = [session.start(fill(session.language.flood, MAX_OUTPUT), stream=True)
                 for _ in range(4)]
    await session.connection.stop_reading(session.rng.uniform(0, 0.3))
    for exchange in exchanges:
        await session.finish(exchange)
        same(len(streamed(exchange, "stdout")), MAX_OUTPUT)


@action(15, python)
async def displays(session: Session) -> None:
    before, shown, result = session.mark(), session.mark(), session.mark()
    exchange = session.start(f"print({before!r})\ndisplay({shown!r})\n{result!r}", stream=True)
    same((await session.finish(exchange))["result"], repr(result))
    if streamed(exchange, "stdout") == f"{before}\n{shown!r}\n":
        raise Excusable("a display was printed as text")
    same(streamed(exchange, "stdout"), before + "\n")
    within(shown, exchange.frames[-1]["data"])


@action(30)
async def queries(session: Session) -> None:
    is_bash = session.language is BASH
    asked = [session.send("inspect"),
             session.send("complete", code="echo $hel" if is_bash else "hel"),
             session.send("is_complete", code=fill(session.language.say, "")),
             session.send("describe", code="echo" if is_bash else "print")]
    variables, completion, completeness, _ = [expect(await each.response) for each in asked]
    await session.check_held()
    within(session.held, variables["variables"])
    within("held", completion["matches"])
    same(completeness["status"], "complete")


@action(0.5)
async def listings(session: Session) -> None:
    same(expect(await session.connection.ask("hello"))["protocol"], 1)
    expect(await session.client.admin.ask("status"))
    rows = expect(await session.connection.ask("sessions"))["sessions"]
    await session.check_held()
    same([row["session"] for row in rows].count(session.name), 1)
