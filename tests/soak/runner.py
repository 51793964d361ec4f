"""The order of a run: calm, a census, the chaos, calm again, a second census, and the end."""
import asyncio
import contextlib
import dataclasses
import os
import time
from collections.abc import Callable

import sanitizer_reports

from . import census, process_tree
from .actions.frames import COMMON_NAMES
from .outcomes import expect
from .plants import Proxy
from .workload import Workload, close_for_good, every_kind
from .record import Record
from .testbed import Testbed
from .chaos import Chaos
from .connection import Connection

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


class Runner:
    def __init__(self, plan: Plan, testbed: Testbed, record: Record) -> None:
        self._plan, self._testbed, self._record = plan, testbed, record
        self.before, self.after = census.Census(), census.Census()

    async def run(self) -> None:
        testbed, record = self._testbed, self._record
        await testbed.start()
        proxy = Proxy(self._plan.plant, testbed.socket) if self._plan.plant else None
        if proxy:
            testbed.socket = testbed.root / "proxy.sock"
            await proxy.listen(testbed.socket)
        self._admin = await Connection.connect(testbed.admin_socket, record)
        await self._run_everything()
        self.before = await self._settled_census(lambda _: True)
        if proxy:
            proxy.is_armed = True
        await self._run_at_random()
        if testbed.supervisor.poll() is None and not record.faults:
            await self._run_everything()
            self.after = await self._settled_census(lambda now: not census.growth(self.before, now))
            for text in census.growth(self.before, self.after):
                record.fault(text)
        await self._admin.finish()
        testbed.keep_evidence()
        await self._stop()

    def _workload(self, name: object) -> Workload:
        return Workload(self._testbed, self._record, self._admin, f"{self._plan.seed}/{name}")

    async def _run_everything(self) -> None:
        """Every action on every kind of session, with no excuses. It warms all that stays warm."""
        await asyncio.gather(*(self._workload(number).run_all(kind)
                               for number, kind in enumerate(every_kind())))
        await self._close_common_sessions()

    async def _close_common_sessions(self) -> None:
        connection = await Connection.connect(self._testbed.socket, self._record)
        for name in COMMON_NAMES:
            await close_for_good(connection, self._record, name)
        await connection.finish()

    async def _run_at_random(self) -> None:
        plan, record = self._plan, self._record
        deadline, last = time.monotonic() + plan.seconds, record.sent + plan.requests

        def is_over() -> bool:
            return (record.sent >= last or time.monotonic() > deadline or record.is_hopeless()
                    or self._testbed.supervisor.poll() is not None)

        record.is_chaotic = not plan.is_calm
        parts = [self._workload(f"client {n}").run_until(is_over) for n in range(plan.clients)]
        if record.is_chaotic:
            parts.append(Chaos(self._testbed, record, f"{plan.seed}/chaos").harm_until(is_over))
        await asyncio.gather(*parts)
        await asyncio.sleep(HEALING_SECONDS * record.is_chaotic)
        record.is_chaotic = False
        if self._testbed.supervisor.poll() is None:
            await self._close_common_sessions()

    async def _settled_census(self, will_do: Callable[[census.Census], bool]) -> census.Census:
        """Sessions take a moment to go, and nothing announces that the last has."""
        await asyncio.sleep(QUIET_SECONDS)
        deadline, last = time.monotonic() + self._record.patience / 4, None
        while True:
            now = census.take(self._testbed)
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
        testbed, record = self._testbed, self._record
        deadline = time.monotonic() + record.patience / 2
        testbed.supervisor.terminate()
        while process_tree.pids() and time.monotonic() < deadline:
            await asyncio.sleep(POLL_SECONDS / 10)
            # As the first process of the namespace, we inherit the durable supervisor.
            if testbed.supervisor.poll() is not None:
                with contextlib.suppress(ChildProcessError):
                    os.waitpid(-1, os.WNOHANG)
        if testbed.supervisor.poll() != 0:
            record.fault(f"the supervisor's exit status is {testbed.supervisor.returncode}")
        for pid in process_tree.pids():
            record.fault(f"a process is left: {process_tree.read(pid, 'stat'):.40} "
                         f"{process_tree.read(pid, 'cmdline')!r}")
        for report in sanitizer_reports.read(testbed.reports):
            record.fault(f"a sanitizer's report: {report}")
