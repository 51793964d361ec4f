"""Opening a session on a large library beside a small one, and what its cells then do."""
import pathlib
import random
import statistics
import subprocess
import tempfile

from .measure import REST_SECONDS, Report, median_seconds, seconds
from .product import BIN, Connection, serve

FEW, MANY = 10, 10_000
WORDS = [f"word{n}" for n in range(20_000)]
ROUNDS = 41


def _fill(home: pathlib.Path, count: int) -> float:
    dice = random.Random(count)
    with tempfile.TemporaryDirectory() as folder:
        for n in range(count):
            paragraphs = (" ".join(dice.choices(WORDS, k=50)) for _ in range(4))
            pathlib.Path(folder, f"{n}.md").write_text("\n\n".join([f"# Note {n}", *paragraphs]))
        return seconds(lambda: subprocess.run(
            [BIN / "cellar", "--home", home, "docs", "add", folder],
            check=True, stdout=subprocess.DEVNULL))


def _open_seconds(client: Connection) -> float:
    opened = []
    taken = median_seconds(1, lambda: opened.append(client.open(documents={})), REST_SECONDS)
    client.ask("close", session=opened[0])
    return taken


def run(report: Report) -> None:
    what = f"open on {MANY:,} documents"
    with serve() as small, serve() as large:
        _fill(small.home, FEW)
        few, many = small.connect(), large.connect()
        if few.ask("open", documents={})["documents"]["mode"] != "fuse":
            report.skipped(what, "FUSE cannot be used here")
            return
        report.under(f"add {MANY:,} documents of 2 KB", _fill(large.home, MANY))
        session = many.open(documents={})
        pairs = [(_open_seconds(many), _open_seconds(few)) for _ in range(ROUNDS)]
        ours, floor = (statistics.median(pair[side] for pair in pairs) for side in (0, 1))
        report.within(what, ours, f"on {FEW}", floor, 1.5)
        many.run(session, "import pathlib\npath = next(pathlib.Path('/documents').iterdir())")
        for name, code in (("search them for two words", "await search('word1 word2');"),
                           ("read one", "(path / 'content.txt').read_text();")):
            report.under(f"a cell to {name}",
                         median_seconds(ROUNDS, lambda: many.run(session, code)))
