"""%time and %timeit, which print what IPython's do."""
from __future__ import annotations

import math
import re
import resource
import time
import timeit

from .. import compiler
from .calls import Call, Magic

# %timeit raises the number of loops until one run takes this long.
_RUN_SECONDS = 0.2

_FLAG = re.compile(r"\s*(?:-(?P<letter>[nrp])\s*(?P<count>\d+)|-(?P<switches>[qo]+))(?:\s|$)")


class TimeitResult:
    def __init__(self, loops: int, all_runs: list[float], precision: int) -> None:
        self.loops = loops
        self.repeat = len(all_runs)
        self.all_runs = all_runs
        self.timings = [seconds / loops for seconds in all_runs]
        self.best, self.worst = min(self.timings), max(self.timings)
        self.average = math.fsum(self.timings) / self.repeat
        self.stdev = math.dist(self.timings, [self.average] * self.repeat) / math.sqrt(self.repeat)
        self._precision = precision

    def __str__(self) -> str:
        mean, deviation = (_duration(span, self._precision) for span in (self.average, self.stdev))
        return (f"{mean} ± {deviation} per loop (mean ± std. dev. of "
                f"{_counted(self.repeat, 'run')}, {_counted(self.loops, 'loop')} each)")

    def __repr__(self) -> str:
        return f"<TimeitResult : {self}>"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _duration(seconds: float, precision: int = 3) -> str:
    if seconds >= 60:
        minutes, whole = divmod(int(seconds), 60)
        parts = zip((*divmod(minutes, 60), whole), ("h", "min", "s"))
        return " ".join(f"{count}{unit}" for count, unit in parts if count)
    for unit in "s", "ms", "µs", "ns":
        rounded = float(f"{seconds:.{precision}g}")
        if rounded >= 1:
            break
        seconds *= 1000
    return f"{rounded:.12g} {unit}"


def _time(call: Call) -> object:
    """%time STATEMENT, or %%time: run it once, and print how long it took."""
    if call.body is not None and call.line.partition("#")[0].strip():
        call.refuse("the code goes on the lines below")
    before, began = resource.getrusage(resource.RUSAGE_SELF), time.perf_counter()
    value = call.run(call.line) if call.body is None else call.run_body()
    wall, after = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF)
    user, system = after.ru_utime - before.ru_utime, after.ru_stime - before.ru_stime
    print(f"CPU times: user {_duration(user)}, sys: {_duration(system)}, "
          f"total: {_duration(user + system)}\nWall time: {_duration(wall)}")
    return value


def _timeit(call: Call) -> TimeitResult | None:
    """%timeit [-n LOOPS] [-r RUNS] [-p DIGITS] [-q] [-o] STATEMENT: time it over many runs.

    With %%timeit the cell is timed, and the statement is its set-up. -q prints nothing, and -o
    gives the timings as the result.
    """
    counts, switches, code = {"r": 7, "p": 3}, "", call.line
    while found := _FLAG.match(code):
        if found["letter"]:
            counts[found["letter"]] = int(found["count"])
        switches += found["switches"] or ""
        code = code[found.end():]
    statement, setup = (code, "") if call.body is None else (call.body, code)
    if not statement.strip():
        call.refuse("there is nothing to time")
    if not counts["r"]:
        call.refuse("-r must be 1 or more")

    names = call.globals if call.locals is call.globals else {**call.globals, **call.locals}
    timer = timeit.Timer(compiler.dedent(statement), setup.strip() or "pass", globals=names)
    loops = counts.get("n") or 1
    while not counts.get("n") and timer.timeit(loops) < _RUN_SECONDS:
        loops *= 10
    result = TimeitResult(loops, timer.repeat(counts["r"], loops), max(counts["p"], 1))
    if "q" not in switches:
        print(result)
    return result if "o" in switches else None


MAGICS: dict[str, Magic] = {
    "%time": _time, "%%time": _time, "%timeit": _timeit, "%%timeit": _timeit,
}
