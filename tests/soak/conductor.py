"""The order of a run: calm, a census, the storm, calm again, a second census, and the end."""
import asyncio
import contextlib
import dataclasses
import os
import time
from collections.abc import Callable

from . import census, family
from .acts.frames import COMMON_NAMES
from .outcomes import expect
from .plants import Proxy
from .player import Player, close_for_good, every_kind
from .record import Record
from .rig import Rig
from .storm import Storm
from .wire import Wire

POLL_SECONDS = 0.2

# The supervisor gives memory back after a second of quiet.
QUIET_SECONDS = 1.2

# A template that has failed is not tried again for a second.
HEALING_SECONDS = 1.5


@dataclasses.dataclass(frozen=True)
class Plan:
    seed: int
    requests: int
    clients: int
    seconds: float
    is_calm: bool
    plant: str | None


class Conductor:
    def __init__(self, plan: Plan, rig: Rig, record: Record) -> None:
        self._plan, self._rig, self._record = plan, rig, record
        self.before, self.after = census.Census(), census.Census()

    async def conduct(self) -> None:
        rig, record = self._rig, self._record
        await rig.start()
        proxy = Proxy(self._plan.plant, rig.socket) if self._plan.plant else None
        if proxy:
            rig.socket = rig.root / "proxy.sock"
            await proxy.listen(rig.socket)
        self._admin = await Wire.connect(rig.admin_socket, record)
        await self._play_everything()
        self.before = await self._settled_census(lambda _: True)
        if proxy:
            proxy.is_armed = True
        await self._play_at_random()
        if rig.supervisor.poll() is None and not record.faults:
            await self._play_everything()
            self.after = await self._settled_census(lambda now: not census.growth(self.before, now))
            for text in census.growth(self.before, self.after):
                record.fault(text)
        await self._admin.finish()
        rig.keep_evidence()
        await self._stop()

    def _player(self, name: object) -> Player:
        return Player(self._rig, self._record, self._admin, f"{self._plan.seed}/{name}")

    async def _play_everything(self) -> None:
        """Every act on every kind of session, with no excuses. It warms all that stays warm."""
        await asyncio.gather(*(self._player(number).play_all(kind)
                               for number, kind in enumerate(every_kind())))
        await self._close_common_sessions()

    async def _close_common_sessions(self) -> None:
        wire = await Wire.connect(self._rig.socket, self._record)
        for name in COMMON_NAMES:
            await close_for_good(wire, self._record, name)
        await wire.finish()

    async def _play_at_random(self) -> None:
        plan, record = self._plan, self._record
        deadline, last = time.monotonic() + plan.seconds, record.sent + plan.requests

        def is_over() -> bool:
            return (record.sent >= last or time.monotonic() > deadline or record.is_hopeless()
                    or self._rig.supervisor.poll() is not None)

        record.is_stormy = not plan.is_calm
        parts = [self._player(f"client {n}").play_until(is_over) for n in range(plan.clients)]
        if record.is_stormy:
            parts.append(Storm(self._rig, record, f"{plan.seed}/storm").rage_until(is_over))
        await asyncio.gather(*parts)
        await asyncio.sleep(HEALING_SECONDS * record.is_stormy)
        record.is_stormy = False
        if self._rig.supervisor.poll() is None:
            await self._close_common_sessions()

    async def _settled_census(self, will_do: Callable[[census.Census], bool]) -> census.Census:
        """Sessions take a moment to go, and nothing announces that the last has."""
        await asyncio.sleep(QUIET_SECONDS)
        deadline, last = time.monotonic() + self._record.patience / 4, None
        while True:
            now = census.take(self._rig)
            rows = expect(await self._admin.ask("status"))["sessions"]
            if now == last and will_do(now) and not rows:
                return now
            if time.monotonic() > deadline:
                if rows:
                    self._record.fault(f"sessions are left: {rows}")
                return now
            last = now
            await asyncio.sleep(POLL_SECONDS)

    async def _stop(self) -> None:
        rig, record = self._rig, self._record
        deadline = time.monotonic() + record.patience / 2
        rig.supervisor.terminate()
        while family.pids() and time.monotonic() < deadline:
            await asyncio.sleep(POLL_SECONDS / 10)
            # As the first process of the namespace, we inherit the holder.
            if rig.supervisor.poll() is not None:
                with contextlib.suppress(ChildProcessError):
                    os.waitpid(-1, os.WNOHANG)
        if rig.supervisor.poll() != 0:
            record.fault(f"the supervisor's exit status is {rig.supervisor.returncode}")
        for pid in family.pids():
            record.fault(f"a process is left: {family.read(pid, 'stat'):.40} "
                         f"{family.read(pid, 'cmdline')!r}")
        for report in rig.reports.iterdir():
            record.fault(f"{report}: {report.read_text(errors='replace')}")
