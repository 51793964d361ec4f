"""Databases in files. Every use commits a batch of rows, and every batch must be there for good.

An undo takes back memory alone, so a batch that the lost cell committed counts too.
"""
import contextlib
import dataclasses
import itertools
import json
import pathlib
import shutil
import sqlite3

from .case import FORK, RECOVERY, THREADS, UNDO, Case, Remedy
from .outcomes import LOST, WRONG, Fault

FILE = "rows.db"
BATCH = 100
INSERT = "insert into t select {n}, {n} + v from seed"
SUMMARY = "select batch, count(*), sum(v) from t group by batch order by batch"

# After connect(). The table `spare` is rewritten each time, so that freed pages are used again.
COMMON = f"""
import contextlib, json
def reconnect():
    with contextlib.suppress(Exception):
        db.close()
    connect()
def begin(n):
    db.execute('begin')
    db.execute('delete from spare')
    db.execute('insert into spare select ? * a.v + b.v from seed a, seed b where b.v < 30', [n])
    db.execute({INSERT!r}.format(n=n))
def commit(n):
    begin(n)
    db.execute('commit')
def read():
    return json.dumps(db.execute({SUMMARY!r}).fetchall())
def work(n):
    print(read())
    commit(n)
    print('committed')
    if n % 3 == 0:
        checkpoint()
    return read()
connect()
for table in 't(batch bigint, v bigint)', 'spare(v bigint)', 'seed(v bigint)':
    db.execute('create table ' + table)
db.execute('insert into seed values ' + ', '.join(f'({{v}})' for v in range({BATCH})))
"""


def summary_of(batches):
    return [[n, BATCH, BATCH * n + sum(range(BATCH))] for n in sorted(batches)]


def difference(rows, batches):
    wanted = summary_of(batches)
    return (f"missing {[row for row in wanted if row not in rows]!r:.200}, "
            f"extra {[row for row in rows if row not in wanted]!r:.200}")


@dataclasses.dataclass
class Ledger:
    """What a file is known to hold."""
    path: pathlib.Path | None = None
    committed: set[int] = dataclasses.field(default_factory=set)
    # Batches whose cell raised, before or after the commit.
    doubtful: set[int] = dataclasses.field(default_factory=set)

    def compare(self, rows, outcome):
        batches = self.committed | (self.doubtful & {row[0] for row in rows})
        if (rows := [list(row) for row in rows]) != summary_of(batches):
            raise Fault(outcome, difference(rows, batches))


@dataclasses.dataclass
class Database(Case):
    has_host_workspace: bool = True
    lost_cell_writes: bool = False

    def begin(self, lab):
        self._lab = lab
        self._first, self._forks = Ledger(), {}
        self._outsiders = itertools.count(-1, -1)
        self._remembered = None

    def forked(self, parent, child):
        if not self.has_host_workspace:
            self._forks = {child.name: Ledger(committed=set(self._first.committed))}

    def _ledger(self, session):
        return self._forks.get(session.name, self._first)

    def _path(self, session):
        """The file's name on the host."""
        ledger = self._ledger(session)
        if not ledger.path:
            inside = f"/proc/{session.client.sessions()[session.name]['pid']}/cwd/{FILE}"
            [ledger.path] = [path for path in self._lab.root.rglob(FILE) if path.samefile(inside)]
        return ledger.path

    def lost_cell(self, n, way):
        if not self.lost_cell_writes:
            return "unrelated = 1"
        self._remembered = summary_of(self._first.committed)
        self._first.committed.add(n)
        return (f"commit({n})\n" + "checkpoint()\n" * (n % 4 < 2)
                + f"begin({n})\n" * (way == RECOVERY))

    def check(self, session, n, response):
        ledger = self._ledger(session)
        # From its cache, a stale connection may still give the rows from before the lost cell.
        remembered, self._remembered = self._remembered, None
        for line in response["stdout"].splitlines():
            if line == "committed":
                ledger.committed.add(n)
            elif n in ledger.committed or json.loads(line) != remembered:
                ledger.compare(json.loads(line), WRONG)
        if n not in ledger.committed:
            if response["ok"]:
                raise Fault(WRONG, f"the cell printed {response['stdout']!r:.200}")
            ledger.doubtful.add(n)


class Sqlite(Database):
    def _connect(self, session):
        return contextlib.closing(sqlite3.connect(self._path(session), 0, isolation_level=None))

    def disturb(self, session):
        """The last connection to close deletes the WAL, so this finds out a lock that is lost."""
        with contextlib.suppress(sqlite3.Error), self._connect(session) as db:
            db.execute("select count(*) from t").fetchall()

    def inspect(self, session):
        ledger = self._ledger(session)
        try:
            with self._connect(session) as db:
                if (verdict := db.execute("pragma integrity_check").fetchall()) != [("ok",)]:
                    raise Fault(LOST, f"the file is corrupt: {verdict!r:.300}")
                ledger.compare(db.execute(SUMMARY).fetchall(), LOST)
                db.execute("pragma synchronous = off")
                db.execute(INSERT.format(n=(n := next(self._outsiders))))
                ledger.committed.add(n)
        except sqlite3.Error as error:
            raise Fault(LOST, f"another process cannot use the file: {error}") from error


class DuckDb(Database):
    def inspect(self, session):
        """The session must have the file locked, so a copy of it is read."""
        import duckdb
        path, scratch = self._path(session), self._lab.root / "inspected.db"
        try:
            duckdb.connect(path, read_only=True).close()
            raise Fault(LOST, "the file is in use, and is not locked")
        except duckdb.Error as error:
            if "lock" not in str(error).replace("block", ""):
                raise Fault(LOST, f"the file is not locked, and: {error}") from error
        try:
            for part in path.parent.glob(f"{FILE}*"):
                shutil.copy(part, scratch.with_name(part.name.replace(FILE, scratch.name)))
            with duckdb.connect(scratch, read_only=True, config={"threads": 1}) as db:
                db.execute("select sum(v) from spare").fetchall()
                self._ledger(session).compare(db.execute(SUMMARY).fetchall(), LOST)
        except duckdb.Error as error:
            raise Fault(LOST, f"the file is corrupt: {error}") from error
        finally:
            for part in scratch.parent.glob(f"{scratch.name}*"):
                part.unlink()


def sqlite(journal):
    # With a small cache, so that a transaction writes to the file before it commits.
    return Sqlite(f"sqlite-{journal}", f"SQLite, `journal_mode={journal}`",
                  "sqlite3.sqlite_version", f"""
import sqlite3
def connect():
    global db
    db = sqlite3.connect({FILE!r}, isolation_level=None)
    db.executescript('pragma journal_mode = {journal}; pragma cache_size = 10')
def checkpoint():
    db.execute('pragma wal_checkpoint(truncate)').fetchall()
""" + COMMON, threads=1, remedy=Remedy("files", FILE, "reconnect()"))


# Only one process can have the file open, so a copy that shares it needs its source to close it.
DUCKDB = DuckDb("duckdb-file", "DuckDB in a file", "duckdb.__version__", f"""
import duckdb
def connect():
    global db
    db = duckdb.connect({FILE!r}, config=dict(threads={THREADS}))
def checkpoint():
    db.execute('checkpoint')
""" + COMMON, remedy=Remedy("files", FILE, "reconnect()", release="db.close()", resume="connect()"))


def variants(case):
    return [
        case,
        dataclasses.replace(case, name=f"{case.name}-written", ways=(UNDO, RECOVERY),
                            title=f"{case.title}; the lost cell writes", lost_cell_writes=True),
        dataclasses.replace(case, name=f"{case.name}-own", ways=(FORK,),
                            title=f"{case.title}; a fork with its own files",
                            has_host_workspace=False,
                            remedy=dataclasses.replace(case.remedy, release="", resume="")),
    ]


CASES = [*variants(DUCKDB), *variants(sqlite("delete")), *variants(sqlite("wal"))]
