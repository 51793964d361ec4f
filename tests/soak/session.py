"""A session as its client believes it to be."""
import asyncio
import dataclasses
import itertools
import random
from typing import Any

from .languages import Language, fill
from .outcomes import expect, same
from .record import Excusable, Record
from .testbed import SECRET, Testbed
from .connection import Exchange, Frame, Listener, Connection

_numbers = itertools.count(1)


@dataclasses.dataclass(frozen=True)
class Kind:
    language: Language
    place: str  # local, durable or remote
    is_named: bool
    has_documents: bool = False
    has_host_workspace: bool = False
    tracks_files: bool = False
    has_network: bool = False


@dataclasses.dataclass
class Client:
    testbed: Testbed
    record: Record
    rng: random.Random
    connection: Connection
    admin: Connection
    # The sessions that it has yet to close.
    names: list[str] = dataclasses.field(default_factory=list)

    async def connect(self) -> Connection:
        return await Connection.connect(self.testbed.socket, self.record)


class Session:
    def __init__(self, client: Client, kind: Kind, parent: "Session | None" = None) -> None:
        self.client, self.kind = client, kind
        self.rng, self.connection, self.language = client.rng, client.connection, kind.language
        self.tag = self.name = f"s{next(_numbers)}"
        self.owners: frozenset[str] = frozenset([self.tag, *(parent.owners if parent else [])])
        self.held: str = parent.held if parent else ""
        self.generation = 1
        self.opened: Frame = {}

    def options(self) -> Frame:
        kind = self.kind
        options: Frame = {
            "kernel": kind.language.name + ("-remote" if kind.place == "remote" else ""),
            "durable": kind.place == "durable", "host_functions": ["echo"],
            "track_files": kind.tracks_files}
        if kind.is_named:
            options["session"] = self.name
        if kind.has_documents:
            options["documents"] = {}
        if kind.has_network:
            hosts = [self.client.testbed.url.removeprefix("http://")]
            options["secrets"] = [{"name": "TOKEN", "value": SECRET, "hosts": hosts}]
        if kind.has_host_workspace:
            options["workspace"] = str(self.client.testbed.workspace(self.tag))
        return options

    async def begin(self, exchange: Exchange) -> Frame:
        """Takes the response to the `open` or `fork` that makes it."""
        if self.kind.is_named:
            self.client.names.append(self.name)
        self.opened = response = expect(await exchange.response)
        self.name, self.generation = response["session"], response["generation"]
        return response

    async def open(self) -> Frame:
        return await self.begin(self.connection.send("open", **self.options()))

    async def fork(self, **fields: Any) -> "Session":
        # An unnamed fork's checkpoints would outlast a durable supervisor's death.
        is_named = self.rng.random() < 0.5 or (
            self.kind.place == "durable" and "checkpoint" in fields)
        child = Session(self.client, dataclasses.replace(self.kind, is_named=is_named), self)
        await child.begin(self.send("fork", name=child.name if is_named else None, **fields))
        return child

    def mark(self) -> str:
        return f"<<{self.tag}:{next(_numbers)}>>"

    def send(self, kind: str, listener: Listener | None = None, /, **fields: Any) -> Exchange:
        return self.connection.send(kind, self.owners, listener, session=self.name, **fields)

    async def ask(self, kind: str, /, **fields: Any) -> Frame:
        return expect(await self.send(kind, **fields).response)

    def start(self, code: str, listener: Listener | None = None, **fields: Any) -> Exchange:
        return self.send("execute", listener, code=code, **fields)

    async def start_running(self, code: str, **fields: Any) -> Exchange:
        """Returns once the cell runs, or has failed to."""
        running = asyncio.Event()

        def listen(frame: Frame) -> None:
            if frame["type"] != "progress":
                running.set()

        exchange = self.start(fill(self.language.say, self.mark()) + "\n" + code, listen,
                              stream=True, **fields)
        exchange.response.add_done_callback(lambda _: running.set())
        await running.wait()
        return exchange

    async def finish(self, exchange: Exchange, *codes: str | None) -> Frame:
        """Requires the kernel that the session had before, too."""
        response = expect(await exchange.response, *codes)
        if response["generation"] != self.generation:
            raise Excusable("the kernel was replaced")
        return response

    async def run(self, code: str, listener: Listener | None = None, **fields: Any) -> Frame:
        return await self.finish(self.start(code, listener, **fields))

    async def hold(self, **fields: Any) -> None:
        self.held = self.mark()
        await self.run(fill(self.language.hold, self.held), **fields)

    async def check_held(self) -> None:
        found = (await self.run(self.language.recall))["stdout"]
        if self.held and found == "\n":
            raise Excusable("the variables were lost")
        same(found, self.held + "\n")

    async def resynchronize(self) -> None:
        """Goes on with whatever kernel it has now."""
        self.held = self.mark()
        exchange = self.start(fill(self.language.hold, self.held))
        self.generation = expect(await exchange.response)["generation"]
