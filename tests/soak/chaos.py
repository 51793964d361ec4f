"""The harm: signals to the supervisor's descendants, and spells without descriptors or disk."""
import asyncio
import contextlib
import os
import random
import resource
import signal
from collections.abc import Callable, Coroutine

from . import namespaces, process_tree
from .record import Record
from .testbed import DISK_INODES, Testbed

# Counted in requests, so that a slow machine does not get more than a fast one.
MEAN_INTERVAL = 250
POLL_SECONDS = 0.005

# The longest outlasts the supervisor's patience with a keeper.
STOP_SECONDS = {0.05: 10, 0.5: 6, 3: 1, 8: 0.5}
MOST_SHORTAGE_SECONDS = 0.4

# How likely each is as a victim, if it is there. The rest seldom are, so they weigh more.
# The leak checker is no part of Cellar, and a program whose checker is killed spins for ever.
ROLE_WEIGHTS = {"worker": 4, "keeper": 4, "template": 1, "janitor": 1, "durable": 0.3,
                "remote": 0.5, "sleep": 0, "zombie": 0, "leak checker": 0}
OTHER_ROLE_WEIGHT = 3


class Chaos:
    def __init__(self, testbed: Testbed, record: Record, seed: str) -> None:
        self._testbed, self._record, self._rng = testbed, record, random.Random(seed)
        self._shortages: set[str] = set()

    async def harm_until(self, is_over: Callable[[], bool]) -> None:
        """Returns when every harm that can be undone has been."""
        harms: dict[Callable[[], Coroutine[None, None, None]], float] = {
            self._kill: 20, self._stop: 10, self._use_up_descriptors: 1, self._use_up_disk: 1}
        under_way = []
        # Each of them first, so that a short run has them all.
        first = list(harms)
        while not is_over():
            due = self._record.sent + self._rng.expovariate(1 / MEAN_INTERVAL)
            while self._record.sent < due and not is_over():
                await asyncio.sleep(POLL_SECONDS)
            [harm] = [first.pop()] if first else self._rng.choices([*harms], [*harms.values()])
            under_way.append(asyncio.create_task(harm()))
        await asyncio.gather(*under_way)

    async def _signal(self, verb: str, *steps: tuple[signal.Signals, float]) -> None:
        by_role: dict[str, list[process_tree.Process]] = {}
        for process in process_tree.descendants(self._testbed.supervisor.pid):
            by_role.setdefault(process.role, []).append(process)
        weights = [ROLE_WEIGHTS.get(role, OTHER_ROLE_WEIGHT) for role in by_role]
        if not any(weights):
            return
        [role] = self._rng.choices(list(by_role), weights)
        victim = self._rng.choice(by_role[role])
        with contextlib.suppress(ProcessLookupError), contextlib.ExitStack() as stack:
            handle = os.pidfd_open(victim.pid)
            stack.callback(os.close, handle)
            if process_tree.start_time(victim.pid) != victim.started:
                return
            self._note(f"{verb} {role}", victim.pid)
            for number, seconds in steps:
                signal.pidfd_send_signal(handle, number)
                await asyncio.sleep(seconds)

    def _note(self, harm: str, detail: object) -> None:
        self._record.harms[harm] += 1
        with (self._testbed.root / "harms").open("a") as file:
            print(f"{self._record.elapsed():.3f} {harm} {detail}", file=file)

    async def _kill(self) -> None:
        await self._signal("kill", (self._rng.choice([signal.SIGKILL] * 4 + [signal.SIGTERM]), 0))

    async def _stop(self) -> None:
        [most] = self._rng.choices(list(STOP_SECONDS), list(STOP_SECONDS.values()))
        then = self._rng.choice([signal.SIGCONT] * 3 + [signal.SIGKILL])
        await self._signal("stop", (signal.SIGSTOP, most * self._rng.uniform(0.5, 1)), (then, 0))

    async def _suffer(self, shortage: str, detail: object) -> None:
        self._note(f"use up {shortage}", detail)
        self._shortages.add(shortage)
        await asyncio.sleep(self._rng.uniform(0.1, 1) * MOST_SHORTAGE_SECONDS)
        self._shortages.remove(shortage)

    async def _use_up_descriptors(self) -> None:
        pid = self._testbed.supervisor.pid
        if "descriptors" in self._shortages or self._testbed.supervisor.poll() is not None:
            return
        limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)
        limit = max(32, len(process_tree.descriptors(pid)) + self._rng.randint(-40, 8))
        resource.prlimit(pid, resource.RLIMIT_NOFILE, (limit, limits[1]))
        await self._suffer("descriptors", limit)
        with contextlib.suppress(ProcessLookupError):
            resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)

    async def _use_up_disk(self) -> None:
        """Shrinks the disk to what it holds, and a little more: in blocks, or else in inodes."""
        disk = self._testbed.disk
        if "disk" in self._shortages:
            return
        now, spare = os.statvfs(disk), self._rng.randrange(8)
        option = self._rng.choice([f"nr_blocks={now.f_blocks - now.f_bfree + spare}"] * 2
                                  + [f"nr_inodes={now.f_files - now.f_ffree + spare}"])
        try:
            namespaces.mount_tmpfs(disk, option, again=True)
        except OSError:
            # It has grown past that since we looked.
            return await self._use_up_disk()
        await self._suffer("disk", option)
        original = f"nr_blocks={now.f_blocks},nr_inodes={DISK_INODES}"
        namespaces.mount_tmpfs(disk, original, again=True)
