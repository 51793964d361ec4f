"""One client's life: it opens a session, plays acts on it, leaves, and begins again."""
import asyncio
import itertools
import random
import time
from collections.abc import Callable, Iterable, Iterator

from .acts import ACTS, Act
from .acts.lives import query_while_busy
from .languages import BASH, INSTALLED, PYTHON
from .outcomes import expect
from .record import Casualty, Record, Surprise
from .rig import Rig
from .session import Client, Kind, Session
from .wire import Wire

MOST_ACTS = 150
RETRY_SECONDS = 0.1

PLACES = {"local": 8, "durable": 1.5, "far": 0.5}


def random_kind(dice: random.Random) -> Kind:
    [language] = dice.choices(INSTALLED, [{PYTHON: 15, BASH: 4}.get(one, 1) for one in INSTALLED])
    [place] = dice.choices(list(PLACES), list(PLACES.values()))
    return Kind(language, place, is_named=place == "durable" or dice.random() < 0.6,
                has_documents=place != "far" and dice.random() < 0.1,
                has_host_workspace=place != "far" and dice.random() < 0.15)


def every_kind() -> list[Kind]:
    return [Kind(language, place, True, has_documents=language is PYTHON and place != "far")
            for language, place in itertools.product(INSTALLED, PLACES)]


def random_acts(dice: random.Random, kind: Kind) -> list[Act]:
    suitable = [act for act in ACTS if act.suits(kind)]
    return dice.choices(suitable, [act.weight for act in suitable], k=dice.randrange(MOST_ACTS))


async def close_for_good(wire: Wire, record: Record, name: str) -> None:
    deadline = time.monotonic() + record.patience
    while not (response := await wire.ask("close", session=name))["ok"]:
        if response["error"]["code"] == "stale_epoch":
            await wire.ask("open", session=name, create=False)
        if time.monotonic() > deadline:
            raise Surprise(f"{name} cannot be closed: {response}")
        await asyncio.sleep(RETRY_SECONDS)


class Player:
    def __init__(self, rig: Rig, record: Record, admin: Wire, seed: str) -> None:
        self._rig, self._record, self._admin, self._seed = rig, record, admin, seed

    async def play_until(self, is_over: Callable[[], bool]) -> None:
        # Dice for each visit, so that one cut short does not change those that follow.
        for visit in itertools.count():
            if is_over():
                return
            dice = random.Random(f"{self._seed}/{visit}")
            kind = random_kind(dice)
            acts = itertools.takewhile(lambda _: not is_over(), random_acts(dice, kind))
            await self._visit(dice, kind, acts)

    async def play_all(self, kind: Kind) -> None:
        dice = random.Random(self._seed)
        await self._visit(dice, kind, (act for act in ACTS if act.suits(kind)))
        # A spare is made only once one has been missed: in a holder, by a busy session's query.
        await self._visit(dice, Kind(kind.language, kind.place, is_named=True),
                          (act for act in ACTS if act.play is query_while_busy))

    async def _visit(self, dice: random.Random, kind: Kind, acts: Iterable[Act]) -> None:
        wire = await Wire.connect(self._rig.socket, self._record)
        client = Client(self._rig, self._record, dice, wire, self._admin)
        session = Session(client, kind)
        try:
            await session.open()
            await session.hold()
            await self._play(session, iter(acts))
        except Surprise as surprise:
            self._record.judge(f"{session.tag}, {describe(kind)}", surprise)
            await asyncio.sleep(RETRY_SECONDS)
        try:
            for name in client.names:
                await close_for_good(wire, self._record, name)
        except Surprise as surprise:
            self._record.fault(str(surprise))
        # The sessions with no name go with it.
        await wire.finish()
        self._rig.remove_workspace(session.tag)

    async def _play(self, session: Session, acts: Iterator[Act]) -> None:
        for act in acts:
            try:
                await act.play(session)
                self._record.acts[act.name] += 1
            except Surprise as surprise:
                self._record.judge(f"{act.name} on {session.tag}, {describe(session.kind)}",
                                   surprise)
                if not isinstance(surprise, Casualty):
                    return
                await self._mend(session)

    @staticmethod
    async def _mend(session: Session) -> None:
        """An act that was cut short may have left a cell running."""
        if session.wire.is_waiting() or session.dice.random() < 0.2:
            expect(await session.send("restart").response)
        await session.take_stock()


def describe(kind: Kind) -> str:
    return f"{kind.language.name}, {kind.place}"
