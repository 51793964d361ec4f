"""Processes beside the kernel, their input and terminals, and cells that read a pipe."""
import asyncio
import contextlib
from collections.abc import AsyncIterator

from ..connection import Exchange, Frame
from ..outcomes import expect, same, within
from ..record import Excusable
from ..session import Session
from .cells import streamed
from .registry import action


def unharmed(response: Frame) -> Frame:
    """A signal that the action has not sent is the soak's harm."""
    if response.get("exit_code") in (128 + 9, 128 + 15):
        raise Excusable("the process was killed")
    return response


class Process:
    def __init__(self, session: Session, run: str) -> None:
        self.session, self.run = session, run
        self._changed = asyncio.Event()
        self.follower: Exchange = session.send("attach", lambda _: self._changed.set(), run=run)
        self.follower.response.add_done_callback(lambda _: self._changed.set())

    async def ask(self, kind: str, **fields: object) -> Frame:
        return await self.session.ask(kind, run=self.run, **fields)

    async def await_output(self, text: str) -> None:
        while text not in streamed(self.follower, "stdout") and not self.follower.response.done():
            self._changed.clear()
            await self._changed.wait()
        if text not in streamed(self.follower, "stdout"):
            await self.await_end()
        within(text, streamed(self.follower, "stdout"))

    async def await_end(self, *codes: str | None) -> Frame:
        return expect(unharmed(await self.follower.response), *codes)


@contextlib.asynccontextmanager
async def spawned(session: Session, **fields: object) -> AsyncIterator[Process]:
    """No restart ends a process, so an action that is cut short must."""
    process = Process(session, (await session.ask("spawn", **fields))["run"])
    try:
        yield process
    finally:
        await session.send("cancel", run=process.run).response
        await process.follower.response


@action(3)
async def spawn(session: Session) -> None:
    mark = session.mark()
    async with spawned(session, argv=["echo", mark]) as process:
        same((await process.await_end())["stdout"], mark + "\n")


@action(1.5)
async def send(session: Session) -> None:
    text = session.mark() * session.rng.choice([1, 500])
    async with spawned(session, argv=["cat"], stdin=True, lossless=True) as process:
        await process.ask("send", text=text)
        await session.check_held()
        await process.ask("send", eof=True)
        await process.await_end()
        same(streamed(process.follower, "stdout"), text)


@action(1)
async def terminal(session: Session) -> None:
    mark, rows = session.mark(), session.rng.randint(1, 200)
    command = 'read -r a; stty size || exit; echo "got $a"; exec sleep 600'
    async with spawned(session, command=command, pty={}) as process:
        await process.ask("resize", rows=rows, cols=80)
        await process.ask("send", text=mark + "\r")
        await process.await_output(f"{rows} 80\r\ngot {mark}")
        await process.ask("signal", signal="SIGHUP")
        same((await process.await_end("exit_status"))["exit_code"], 128 + 1)


@action(0.5)
async def process_outlives_restart(session: Session) -> None:
    mark = session.mark()
    async with spawned(session, argv=["cat"], stdin=True) as process:
        await session.ask("restart")
        await session.resynchronize()
        await process.ask("send", text=mark)
        await process.await_output(mark)


@action(0.5)
async def leave_running(session: Session) -> None:
    async with spawned(session, command="sleep 600 & exit 0") as process:
        await process.await_end()
        await process.ask("cancel")


@action(1)
async def piped_cell(session: Session) -> None:
    mark = session.mark()
    cell = session.start(session.language.read, run=mark, pipe=True)
    sent = await session.send("send", run=mark, text=mark + "\n", eof=True).response
    same((await session.finish(cell))["stdout"].splitlines()[-1], mark)
    expect(sent)
