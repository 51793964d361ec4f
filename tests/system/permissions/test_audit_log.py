"""lib/cellar/audit, driven as the supervisor drives it, and `cellar audit`."""
import hashlib
import json
import re
import resource
import shutil
import subprocess

import pytest

import harness
from harness import fails, ok

PROGRAM = harness.BUILD / "lib/cellar/audit"
TORN = b'{"event":"deci'


class Log:
    def __init__(self, lab):
        self.lab = lab
        self.head = lab.home / "store/audit.db"
        # Records go to the newest file, so midnight cannot split a test's.
        self.file = lab.home / "audit/2999-01-01.jsonl"
        self.file.parent.mkdir(parents=True)
        self.file.touch()

    def ask(self, op, preexec_fn=None, **fields):
        done = self.lab.run(PROGRAM, self.lab.home, input=json.dumps({"op": op, **fields}),
                            check=True, preexec_fn=preexec_fn)
        return json.loads(done.stdout)

    def append(self, **members):
        return self.ask("append", record={"event": "decision", **members})

    def check(self, **fields):
        return self.ask("check", **fields)

    def lines(self):
        return self.file.read_bytes().splitlines(keepends=True)

    def edit(self, change):
        self.file.write_bytes(b"".join(change(self.lines())))

    def events(self):
        return [json.loads(line)["event"] for line in self.lines()]

    def picture(self):
        return {path: path.is_file() and path.read_bytes() for path in self.lab.home.rglob("*")}

    def assert_broken(self, line):
        before = self.picture()
        answer = self.check()
        fails(answer, "storage_failed")
        assert re.fullmatch(rf"{self.file}:{line}: .*; see docs/runbook.md#audit-chain-broken",
                            answer["error"]["message"])
        assert self.picture() == before


@pytest.fixture
def log(lab):
    made = Log(lab)
    for n in range(4):
        ok(made.append(target=f"file{n}"))
    return made


def test_each_record_names_the_hash_of_the_one_before(log):
    ok(log.append(target="中\n\0", nested={"prev": 1}))
    prev = "0" * 64
    for line in log.lines():
        record = json.loads(line)
        assert (record["version"], record["prev"]) == (1, prev)
        assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", record["time"])
        prev = hashlib.sha256(line[:-1]).hexdigest()
    assert record["target"] == "中\n\0"
    assert log.check() == {"ok": True, "records": 5, "recovered": None, "accepted": False}


def test_only_a_record_makes_files_and_they_are_private(lab):
    log = Log(lab)
    shutil.rmtree(lab.home)
    assert ok(log.check())["records"] == 0 and not lab.home.exists()
    ok(log.append())
    assert {path.stat().st_mode & 0o777 for path in lab.home.rglob("*")} == {0o600, 0o700}


def test_bad_records_are_refused(log):
    fails(log.ask("append", record={}), "bad_request", "event")
    for key in ("time", "version", "prev", "covers"):
        fails(log.append(**{key: "x"}), "bad_request", key)
    fails(log.append(target="x" * 2**20), "storage_failed", "at most")
    assert len(log.lines()) == 4


DAMAGE = {
    "a changed byte": (lambda old: [old[0].replace(b"file0", b"fileX"), *old[1:]], 2),
    "a changed last line": (lambda old: [*old[:3], old[3].replace(b"file3", b"fileX")], 4),
    "a removed first line": (lambda old: old[1:], 1),
    "a removed line": (lambda old: [old[0], *old[2:]], 2),
    "swapped lines": (lambda old: [old[0], old[2], old[1], old[3]], 2),
    "a cut-off end": (lambda old: old[:2], 4),
    "an end cut to look torn": (lambda old: [*old[:3], old[3][:-1]], 4),
    "an emptied file": (lambda old: [], 4),
    "an added line": (lambda old: [*old, b"\n", TORN], 5),
    "an endless line": (lambda old: [*old, b"x" * 5 * 2**20], 5),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_a_break_until_it_is_accepted(log, damage):
    change, line = DAMAGE[damage]
    log.edit(change)
    log.assert_broken(line)
    assert ok(log.check(accept_break=True))["accepted"]
    assert b'"event":"break_accepted"' in log.file.read_bytes()
    ok(log.append())
    assert not ok(log.check())["accepted"]


@pytest.mark.parametrize("lost", ["audit", "store"])
def test_losing_the_log_or_its_head_is_a_break(lab, log, lost):
    shutil.rmtree(lab.home / lost)
    log.assert_broken(4)
    fails(log.append(), "storage_failed", "audit-chain-broken")
    assert ok(log.check(accept_break=True))["accepted"]
    ok(log.check())


def test_an_acceptance_covers_no_later_change(log):
    log.edit(lambda old: old[1:])
    ok(log.check(accept_break=True))
    log.edit(lambda old: old[1:])
    log.assert_broken(3)


def test_an_acceptance_counts_only_with_the_head(log):
    log.edit(DAMAGE["a changed byte"][0])
    head = log.head.read_bytes()
    ok(log.check(accept_break=True))
    log.head.write_bytes(head)
    log.assert_broken(4)


def test_appending_does_not_paper_over_a_cut_end(log):
    log.edit(lambda old: old[:3])
    fails(log.append(), "storage_failed", "audit-chain-broken")
    log.assert_broken(4)


def test_a_crash_between_the_line_and_the_head_is_no_break(log):
    head = log.head.read_bytes()
    ok(log.append())
    log.head.write_bytes(head)
    assert ok(log.check())["records"] == 5
    ok(log.append())
    assert ok(log.check())["records"] == 6


def test_a_torn_last_line_is_set_aside(log):
    log.edit(lambda old: [*old, TORN])
    before = log.picture()
    assert "will be" in ok(log.check(read_only=True))["recovered"]
    assert not ok(log.check(accept_break=True))["accepted"]
    assert log.picture() == before
    assert ok(log.check())["recovered"].endswith("see docs/runbook.md#audit-recovered")
    assert ok(log.check())["recovered"] is None
    log.edit(lambda old: [*old, TORN])
    ok(log.append())
    assert log.events()[4:] == ["recovered", "recovered", "decision"]
    assert log.file.with_suffix(".torn").read_bytes() == (TORN + b"\n") * 2


def test_a_failed_write_leaves_the_chain_whole(log):
    def small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    before = log.picture()
    fails(log.ask("append", small_files, record={"event": "x" * 200_000}), "storage_failed",
          "File too large")
    assert log.picture() == before


def test_writers_take_turns_and_may_be_killed(lab):
    log = Log(lab)
    writers = [lab.spawn(PROGRAM, lab.home, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
               for _ in range(24)]
    for n, writer in enumerate(writers):
        with writer.stdin:
            writer.stdin.write(json.dumps({"op": "append", "record": {"event": str(n)}}).encode())
    for spared, killed in zip(writers[::2], writers[1::2]):
        ok(json.loads(spared.stdout.read()))
        killed.kill()
        ok(log.check(read_only=True))
    assert ok(log.check())["records"] == len(log.lines())
    assert set(log.events()) >= {str(n) for n in range(0, 24, 2)}


def test_verify_reports_and_changes_nothing(lab, log):
    log.edit(lambda old: [*old, TORN])
    before = log.picture()
    done = lab.cellar("--home", lab.home, "audit", "verify")
    assert (done.returncode, done.stdout) == (0, "4 records, and no break\n")
    assert "audit-recovered" in done.stderr and log.picture() == before
    log.edit(DAMAGE["a changed byte"][0])
    done = lab.cellar("--home", lab.home, "audit", "verify")
    assert (done.returncode, done.stdout) == (1, "") and f"{log.file}:2: " in done.stderr


def test_show_prints_the_days_in_order_and_escaped(lab, log):
    ok(log.append(target="\x1b[2J\x9b\x7f"))
    log.file.with_name("2000-01-01.jsonl").write_bytes(b"\x1b]0;first\x07\xff")
    done = lab.cellar("--home", lab.home, "audit", "show")
    lines = done.stdout.split("\n")
    assert (done.returncode, len(lines), lines[0]) == (0, 7, r"\x1b]0;first\x07\xff")
    assert "file0" in lines[1] and all(line.isprintable() for line in lines)


def test_the_command_refuses_what_it_cannot_mean(lab):
    assert lab.cellar("--home", lab.root / "typo", "audit", "verify").returncode == 1
    for words in ([], ["check"], ["show", "--socket", lab.root / "s"]):
        assert lab.cellar("audit", *words).returncode == 2


def test_records_are_appended_together_or_not_at_all(log):
    records = [{"event": f"e{number}"} for number in range(65)]
    before = log.lines()
    for bad in [], records, [records[0], {"event": "e", "prev": "forged"}]:
        fails(log.ask("append", records=bad), "bad_request")
    assert log.lines() == before
    ok(log.ask("append", records=records[:64]))
    ok(log.append())
    assert log.events()[len(before):-1] == [record["event"] for record in records[:64]]
    assert ok(log.check())["records"] == len(before) + 65
    ok(log.ask("append", records=records[:3]))
    ok(log.check())
    log.edit(lambda lines: lines[:-1])
    fails(log.check(), "storage_failed")
