"""Timing, memory figures, and the lines of the report."""
import pathlib
import statistics
import time
from collections.abc import Callable, Iterable

# Long enough for the last sample's clean-up, and for a new spare, to be out of the way.
REST_SECONDS = 0.07


def seconds(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def median_of(count: int, sample: Callable[[], float], rest: float = 0) -> float:
    samples = []
    for _ in range(count):
        if rest:
            time.sleep(rest)
        samples.append(sample())
    return statistics.median(samples)


def median_seconds(count: int, action: Callable[[], object], rest: float = 0) -> float:
    return median_of(count, lambda: seconds(action), rest)


def side_by_side(rounds: int, count: int, *actions: Callable[[], object]) -> list[float]:
    """Their median times. They take turns, so that the machine's moods fall on all alike."""
    samples: list[list[float]] = [[] for _ in actions]
    for _ in range(rounds):
        for action, times in zip(actions, samples):
            times.extend(seconds(action) for _ in range(count))
    return [statistics.median(times) for times in samples]


def medians_in_turn(count: int, rest: float, *samplers: Callable[[], float]) -> list[float]:
    """The same for samplers that time themselves, with a rest before each sample."""
    samples: list[list[float]] = [[] for _ in samplers]
    for _ in range(count):
        for sampler, times in zip(samplers, samples):
            time.sleep(rest)
            times.append(sampler())
    return [statistics.median(times) for times in samples]


def proc_bytes(pid: int, file: str, *fields: str) -> int:
    lines = pathlib.Path(f"/proc/{pid}/{file}").read_text().splitlines()
    return 1024 * sum(int(line.split()[1]) for line in lines if line.split(":")[0] in fields)


def parent_of(pid: int) -> int:
    return int(pathlib.Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])


def private_bytes(pids: Iterable[int]) -> int:
    total = 0
    for pid in pids:
        try:
            total += proc_bytes(pid, "smaps_rollup", "Private_Clean", "Private_Dirty")
        except PermissionError:
            # A keeper is not dumpable. It shares nothing anonymous, so this comes to the same.
            total += proc_bytes(pid, "status", "RssAnon")
    return total


def as_time(value: float) -> str:
    return f"{value * 1000:.3g} ms" if value < 0.9995 else f"{value:.2f} s"


def as_size(value: float) -> str:
    return f"{value / 2**20:.4g} MiB"


class Report:
    def __init__(self) -> None:
        self.missed = False
        self.headlines: dict[str, float] = {}

    def _line(self, what: str, ours: str, comparison: str, target: str, met: bool) -> None:
        self.missed |= not met
        verdict = f"{'met' if met else 'MISSED'}: {target}" if target else ""
        print(f"  {what:<46}{ours:>11}  {comparison:<46}{verdict}".rstrip(), flush=True)

    def better(self, what: str, ours: float, peer: str, theirs: float, target: float = 0,
               show: Callable[[float], str] = as_time) -> None:
        """How many times less Cellar takes than a peer."""
        self._line(what, show(ours), f"{theirs / ours:.1f}x better than {peer}, {show(theirs)}",
                   f"{target:g}x" if target else "", theirs / ours >= target)

    def beats(self, what: str, ours: float, peers: dict[str, float], target: float = 0,
              show: Callable[[float], str] = as_time) -> None:
        """The same for several peers. The target is for the first."""
        for peer, theirs in peers.items():
            self.better(what, ours, peer, theirs, target, show)
            if target:
                self.headlines[what] = theirs / ours
            what, target = "", 0

    def within(self, what: str, ours: float, floor: str, theirs: float, target: float = 0,
               show: Callable[[float], str] = as_time) -> None:
        """How many times more Cellar takes than a floor."""
        self._line(what, show(ours), f"{ours / theirs:.2f}x {floor}, {show(theirs)}",
                   f"{target:g}x" if target else "", not target or ours / theirs <= target)

    def under(self, what: str, ours: float, limit: float = 0,
              show: Callable[[float], str] = as_time) -> None:
        self._line(what, show(ours), "", f"under {show(limit)}" if limit else "",
                   not limit or ours < limit)

    def skipped(self, what: str, reason: str) -> None:
        self._line(what, "skipped", reason, "", True)
