"""A few rows and rounds of scripts/libraries, and proof that it notices what it looks for."""
import re

import pytest

import harness
import pythons

pytestmark = pytest.mark.time_limit(400)

ROUNDS = 3


@pytest.fixture
def python(lab):
    env = lab.env | {"CELLAR_BUILD": str(harness.BUILD),
                     "PYTHONPATH": f"{harness.ROOT}/tests:{harness.ROOT}/tests/system/support"}
    return lambda *words: lab.run(pythons.science(), "-B", *words, env=env)


def outcomes(python, case):
    """The cells of its row that are not blank."""
    done = python("-m", "library_table", f"--rounds={ROUNDS}", case)
    assert done.returncode == 0, done.stderr + done.stdout
    return [cell.strip() for cell in done.stdout.splitlines()[-1].split("|")[4:] if cell.strip()]


@pytest.mark.parametrize("case", [
    "polars", "duckdb-memory", "pyarrow", "openblas", "xgboost", "sklearn-openmp", "joblib",
    "asyncio", "logging"])
def test_a_library_works_in_every_copy(python, case):
    assert outcomes(python, case) == [f"{ROUNDS} right"] * 4


@pytest.mark.parametrize("case", ["duckdb-file", "sqlite-delete", "sqlite-wal"])
class TestDatabase:
    """Where a use may be right or announced, the exit status says that it was nothing else."""

    def test_it_goes_on_when_an_unrelated_cell_is_lost(self, python, case):
        assert outcomes(python, case)[:2] == [f"{ROUNDS} right"] * 2

    def test_no_row_is_lost_with_a_cell_that_wrote(self, python, case):
        assert len(outcomes(python, f"{case}-written")) == 2

    def test_a_fork_and_its_parent_each_keep_their_own_rows(self, python, case):
        assert len(outcomes(python, f"{case}-own")) == 1


# After the first undo, the kernel has another pid.
PLANT = """
import dataclasses, sys
from library_table import __main__ as table
case = table.CASES["sqlite-delete"]
table.CASES[case.name] = dataclasses.replace(case, ways=("undo",), setup=case.setup + '''
import ctypes, os, time
first, real = os.getpid(), work
def work(n):
    if os.getpid() == first:
        return real(n)
    {}
''')
sys.exit(table.main())
"""


@pytest.mark.parametrize("fault, outcome", [
    ("time.sleep(1000)", "HANG"),
    ("ctypes.string_at(0)", "CRASH"),
    ("raise OSError", "ERROR"),
    ("real(n); return []", "WRONG"),
    ('rows = real(n); db.execute("delete from t where batch = 1"); return rows', "LOST"),
])
def test_a_planted_fault_is_found(python, fault, outcome):
    patience = 3 if outcome == "HANG" else harness.PATIENCE
    done = python("-c", PLANT.format(fault), "--rounds=1", f"--patience={patience}",
                  "sqlite-delete")
    assert done.returncode == 1
    assert re.search(rf"\| 1 {outcome} \|", done.stdout), done.stderr + done.stdout
