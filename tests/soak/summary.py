"""The figures at the end of a run."""
import collections

from .census import Census, totals
from .record import Record


def _list(title: str, counts: collections.Counter[str], in_full: bool) -> None:
    print(f"{title}: {counts.total()}, of {len(counts)} kinds")
    for name, count in counts.most_common() if in_full else []:
        print(f"{count:9} {name}")


def show(record: Record, before: Census, after: Census, in_full: bool) -> None:
    print(f"requests: {record.sent} in {record.elapsed():.0f} s; {record.answered} answered, "
          f"{record.abandoned} left by clients that vanished")
    _list("actions completed", record.actions, in_full)
    _list("harms", record.harms, in_full)
    _list("failures that harm explains", record.excused, in_full)
    if not in_full:
        before, after = totals(before), totals(after)
    for key in sorted(after):
        print(f"{key}: {before[key]} before, {after[key]} after")
    print(f"faults: {len(record.faults)}")
