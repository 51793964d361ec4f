"""One client's life: it opens a session, performs actions on it, leaves, and begins again."""
import asyncio
import itertools
import random
import time
from collections.abc import Callable, Iterable, Iterator

from .actions import ACTIONS, Action
from .actions.endings import query_while_busy
from .languages import BASH, INSTALLED, PYTHON
from .outcomes import expect
from .record import Excusable, Record, Failure
from .testbed import Testbed
from .session import Client, Kind, Session
from .connection import Connection

MOST_ACTIONS = 150
RETRY_SECONDS = 0.1

PLACES = {"local": 8, "durable": 1.5, "remote": 0.5}


def random_kind(rng: random.Random) -> Kind:
    [language] = rng.choices(INSTALLED, [{PYTHON: 15, BASH: 4}.get(one, 1) for one in INSTALLED])
    [place] = rng.choices(list(PLACES), list(PLACES.values()))
    return Kind(language, place, is_named=place == "durable" or rng.random() < 0.6,
                has_documents=place != "remote" and rng.random() < 0.1,
                has_host_workspace=place != "remote" and rng.random() < 0.15,
                tracks_files=rng.random() < 0.3,
                has_network=place != "remote" and rng.random() < 0.15)


def every_kind() -> list[Kind]:
    kinds = [Kind(language, place, True, has_documents=language is PYTHON and place != "remote",
                  tracks_files=True)
             for language, place in itertools.product(INSTALLED, PLACES)]
    return [*kinds, Kind(BASH, "local", True, has_network=True)]


def random_actions(rng: random.Random, kind: Kind) -> list[Action]:
    suitable = [action for action in ACTIONS if action.suits(kind)]
    return rng.choices(suitable, [each.weight for each in suitable], k=rng.randrange(MOST_ACTIONS))


async def close_for_good(connection: Connection, record: Record, name: str) -> None:
    deadline = time.monotonic() + record.patience
    while not (response := await connection.ask("close", session=name))["ok"]:
        if response["error"]["code"] == "stale_epoch":
            await connection.ask("open", session=name, create=False)
        if time.monotonic() > deadline:
            raise Failure(f"{name} cannot be closed: {response}")
        await asyncio.sleep(RETRY_SECONDS)


class Workload:
    def __init__(self, testbed: Testbed, record: Record, admin: Connection, seed: str) -> None:
        self._testbed, self._record, self._admin, self._seed = testbed, record, admin, seed

    async def run_until(self, is_over: Callable[[], bool]) -> None:
        # A generator for each session, so that one cut short does not change the next ones.
        for number in itertools.count():
            if is_over():
                return
            rng = random.Random(f"{self._seed}/{number}")
            kind = random_kind(rng)
            actions = itertools.takewhile(lambda _: not is_over(), random_actions(rng, kind))
            await self._use_session(rng, kind, actions)

    async def run_all(self, kind: Kind) -> None:
        rng = random.Random(self._seed)
        await self._use_session(rng, kind, (action for action in ACTIONS if action.suits(kind)))
        # A spare is made only once one has been missed: for durable sessions, by a query.
        await self._use_session(rng, Kind(kind.language, kind.place, is_named=True),
                                (each for each in ACTIONS if each.perform is query_while_busy))

    async def _use_session(self, rng: random.Random, kind: Kind, actions: Iterable[Action]) -> None:
        connection = await Connection.connect(self._testbed.socket, self._record)
        client = Client(self._testbed, self._record, rng, connection, self._admin)
        session = Session(client, kind)
        try:
            await session.open()
            await session.hold()
            await self._perform(session, iter(actions))
        except Failure as failure:
            self._record.judge(f"{session.tag}, {describe(kind)}", failure)
            await asyncio.sleep(RETRY_SECONDS)
        try:
            for name in client.names:
                await close_for_good(connection, self._record, name)
        except Failure as failure:
            self._record.fault(str(failure))
        # The sessions with no name go with it.
        await connection.finish()
        self._testbed.remove_workspace(session.tag)

    async def _perform(self, session: Session, actions: Iterator[Action]) -> None:
        for action in actions:
            try:
                await action.perform(session)
                self._record.actions[action.name] += 1
            except Failure as failure:
                self._record.judge(f"{action.name} on {session.tag}, {describe(session.kind)}",
                                   failure)
                if not isinstance(failure, Excusable):
                    return
                await self._recover(session)

    @staticmethod
    async def _recover(session: Session) -> None:
        """An action that was cut short may have left a cell running."""
        if session.connection.is_waiting() or session.rng.random() < 0.2:
            expect(await session.send("restart").response)
        await session.resynchronize()


def describe(kind: Kind) -> str:
    return f"{kind.language.name}, {kind.place}"
