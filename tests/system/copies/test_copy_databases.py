"""SQLite and DuckDB in a copy: no row is lost, and none is misread in silence."""
import contextlib
import sqlite3

import pytest

import pythons
from copying import SEGFAULT, background, copied, every_takeover, fork, guard_text, guards
from harness import fails, ok

every_journal = pytest.mark.parametrize("journal", ["delete", "wal"])


def outside(lab, query):
    with contextlib.closing(sqlite3.connect(lab.workspace / "a.db")) as database, database:
        return [row[0] for row in database.execute(query)]


def open_database(session, journal):
    ok(session.run(f"import sqlite3\nc = sqlite3.connect('a.db')\n"
                   f"c.execute('pragma journal_mode={journal}')\nc.execute('create table t(x)')\n"
                   "def add(x, to): to.execute('insert into t values (?)', [x]); to.commit()\n"
                   "def rows(): return [x for x, in c.execute('select x from t')]\nadd(1, c)"))


@every_journal
@every_takeover
def test_sqlite_goes_on_after_a_cell_that_only_read(lab, session, journal, way):
    open_database(session, journal)
    assert guards(copied(session, way, "rows()")[1]) == []
    assert outside(lab, "select x from t") == [1]
    ok(session.run("add(2, c)"))
    outside(lab, "insert into t values (3)")
    assert session.value("rows()") == "[1, 2, 3]"
    ok(session.run("c.close()"))
    assert outside(lab, "select x from t") == [1, 2, 3]


@every_journal
@pytest.mark.parametrize("closes", [True, False])
def test_sqlite_loses_no_row_after_a_cell_that_wrote(lab, session, journal, closes):
    open_database(session, journal)
    _, reply = copied(session, "undo", "add(2, c); c.execute('pragma wal_checkpoint').fetchall()")
    assert "a.db" in guard_text(reply, "files")
    fails(session.run("add(0, c)"), "exception")
    ok(session.run(f"old = c; c.{'close' if closes else 'rollback'}()\n"
                   "c = sqlite3.connect('a.db'); add(3, c)"))
    outside(lab, "insert into t values (4)")
    ok(session.run("add(5, c); c.close(); old.close()"))
    assert outside(lab, "select x from t") == [1, 2, 3, 4, 5]
    assert outside(lab, "pragma journal_mode=delete") == ["delete"]


@every_journal
def test_sqlite_in_a_crashed_transaction_loses_only_that(lab, session, journal):
    open_database(session, journal)
    fails(session.run(f"c.execute('insert into t values (0)')\n{SEGFAULT}", protect=True),
          "kernel_died")
    outside(lab, "insert into t values (2)")
    ok(session.run("add(3, c); c.close()"))
    assert outside(lab, "select x from t") == [1, 2, 3]


@every_journal
@every_takeover
def test_sqlite_goes_on_with_a_transaction_that_was_open(lab, session, journal, way):
    open_database(session, journal)
    ok(session.run("c.execute('insert into t values (2)')"))
    assert guards(copied(session, way, "rows()")[1]) == []
    ok(session.run("c.commit()"))
    assert outside(lab, "select x from t") == [1, 2]


@pytest.mark.parametrize("closes_first", [True, False])
@pytest.mark.parametrize("way, before, meanwhile", [
    ("undo", "c.execute('insert into t values (2)')", "c.commit()"),
    ("fork", "c.execute('insert into t values (2)')", "c.commit()"),
    ("undo", "add(2, c)", "c.close()"),
    ("undo", "c.close(); c = sqlite3.connect('a.db'); rows()",
     "c.close(); c = sqlite3.connect('a.db'); add(2, c)"),
], ids=["committed", "committed-beside", "closed", "reopened"])
def test_sqlite_with_a_stale_table_can_be_closed_and_opened_again(lab, session, way, before,
                                                                  meanwhile, closes_first):
    open_database(session, "wal")
    ok(session.run(before))
    copy, reply = copied(session, way, meanwhile)
    assert "a.db" in guard_text(reply, "files")
    outside(lab, "insert into t values (3)")
    ok(copy.run(f"old = c; {'old.close()' if closes_first else ''}\n"
                "c = sqlite3.connect('a.db'); add(4, c); old.close()"))
    outside(lab, "insert into t values (5)")
    assert copy.value("add(6, c); rows()") == "[1, 2, 3, 4, 5, 6]"
    assert outside(lab, "select x from t") == [1, 2, 3, 4, 5, 6]


@every_journal
def test_sqlite_reads_beside_its_source_and_writes_in_its_own_workspace(lab, client, journal):
    session = client.open()
    open_database(session, journal)
    assert ok(session.ask("attach", run=background(session, "rows()")))["result"] == "[1]"
    branch = fork(session)
    assert guards(branch.opened) == []
    branch = fork(branch)
    ok(branch.run("second = sqlite3.connect('a.db'); add(2, second); second.close(); add(4, c)"))
    ok(branch.ask("restart"))
    assert branch.value("import sqlite3; sqlite3.connect('a.db').execute('select sum(x) from t')"
                        ".fetchone()") == "(7,)"
    assert session.value("add(3, c); rows()") == "[1, 3]"


@pytest.mark.parametrize("change", [
    "insert into t values (2)",
    "drop table t; create table t as select 1 x union select 2; checkpoint"])
def test_a_stale_duckdb_cannot_commit_to_its_journal(client, change):
    session = client.open(interpreter=str(pythons.science()))
    ok(session.run("import duckdb\nc = duckdb.connect('d.db')\n"
                   "c.execute('create table t as select 1 x; checkpoint');"))
    beside = session.ask("attach", run=background(session, "c.execute('create table u(x int)')"))
    assert not beside["ok"] and "d.db" in guard_text(beside, "files")
    assert "d.db" in guard_text(copied(session, "undo", f"c.execute('{change}');")[1], "files")
    assert "d.db" in guard_text(copied(session, "recovery")[1], "files")
    fails(session.run("c.execute('create table u(x int)')"), "exception")
    assert session.value("c.close(); c = duckdb.connect('d.db')\n"
                         "c.execute('insert into t values (3)')\n"
                         "c.sql('select sum(x) from t').fetchall(), c.sql('show tables').fetchall()"
                         ) == "([(6,)], [('t',)])"


def test_a_stale_duckdb_is_named_until_it_is_closed(lab, client):
    session = client.open(interpreter=str(pythons.science()), workspace=str(lab.workspace))
    ok(session.run("import duckdb\nc = duckdb.connect('d.db')\n"
                   "c.execute('create table t as select 1 x; checkpoint');"))
    branch = fork(session)
    assert guards(ok(branch.run("1"))) == []
    copied(session, "undo", "c.execute('insert into t values (2)');")
    assert "old data" in guard_text(ok(branch.run("1")), "files")

    # The new connection is made while the old one lives, and so gets the old one's database.
    count = "c.sql('select count(*) from t').fetchone()[0]"
    reply = ok(session.run(f"c = duckdb.connect('d.db'); {count}"))
    assert reply["result"] == "1" and "old data" in guard_text(reply, "files")
    reply = session.run("c.execute('insert into t values (3)');", protect=True)
    assert not reply["ok"] and "d.db" in guard_text(reply, "files")
    reply = ok(session.run(f"c.close(); c = duckdb.connect('d.db'); {count}"))
    assert (reply["result"], guards(reply)) == ("2", [])


@pytest.mark.parametrize("last", ["pass", "c.close()"])
def test_a_read_only_duckdb_is_stale_once_another_has_written(client, last):
    session = client.open(interpreter=str(pythons.science()))
    connect = ("c = duckdb.connect('d.db', read_only=True)\n"
               "c.sql('select count(*) from t').fetchone()")
    ok(session.run("import duckdb\n"
                   "with duckdb.connect('d.db') as c: c.sql('create table t(x int)')"))
    assert session.value(connect) == "(0,)"
    branch = fork(session, files=False)
    assert guards(copied(session, "undo")[1]) == guards(branch.opened) == []
    ok(branch.ask("close"))
    write = f"c.close(); c = duckdb.connect('d.db'); c.sql('insert into t values (1)'); {last}"
    assert "d.db" in guard_text(copied(session, "undo", write)[1], "files")
    assert "old data" in guard_text(session.run(connect), "files")
    reply = ok(session.run(f"c.close(); {connect}"))
    assert (reply["result"], guards(reply)) == ("(1,)", [])
