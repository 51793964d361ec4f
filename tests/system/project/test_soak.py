"""A short run of scripts/soak, and proof that it notices what it looks for."""
import re
import subprocess
import sys

import pytest

import harness
import sanitizer_reports
from soak import namespaces, languages

pytestmark = pytest.mark.time_limit(400)


@pytest.fixture
def soak(lab):
    trial = subprocess.run([*namespaces.command(), "true"], capture_output=True, text=True)
    if trial.returncode:
        pytest.skip(f"namespaces are not to be had: {trial.stderr}")
    env = lab.env | {"CELLAR_BUILD": str(harness.BUILD), "TMPDIR": str(lab.root),
                     "PYTHONPATH": f"{harness.ROOT}/tests:{harness.ROOT}/tests/system/support"}
    return lambda *options: lab.run(sys.executable, "-B", "-m", "soak", *options, env=env)


def test_a_short_soak_finds_nothing(soak):
    done = soak("--requests=20000", "--seconds=20", "--verbose")
    assert done.returncode == 0, done.stderr + done.stdout
    counts = re.search(r"requests: (\d+) .* (\d+) answered, (\d+) left", done.stdout)
    sent, answered, abandoned = map(int, counts.groups())
    assert sent == answered + abandoned and "use up disk" in done.stdout
    if languages.R not in languages.INSTALLED:
        pytest.skip("R is not installed, and the soak passed without it")


@pytest.mark.parametrize("plant, complaints", [
    ("drop", ["no response to"]),
    ("repeat", ["a frame for no open request"]),
    ("misroute", [r"output of \[.*\] went to"]),
    ("hoard", ["sessions are left", "processes: worker rose", "descriptors: supervisor rose",
               "mounts: .* rose", "folders: of sessions rose"]),
])
def test_a_planted_fault_is_found(soak, plant, complaints):
    done = soak(f"--plant={plant}", "--calm", "--requests=50", "--clients=1", "--patience=20")
    assert done.returncode == 1
    if plant == "hoard" and not harness.is_sanitized():
        complaints = [*complaints, "memory .*: supervisor rose"]
    for complaint in complaints:
        assert re.search(f"FAULT .*{complaint}", done.stderr), done.stderr


def test_a_leak_check_that_was_cut_short_hides_no_report(tmp_path):
    notice = "==8==Unable to get registers from thread 7.\n"
    leak = notice + "==7==ERROR: LeakSanitizer: detected memory leaks\n"
    (tmp_path / "report.6").write_text(notice)
    (tmp_path / "report.7").write_text(leak)
    assert sanitizer_reports.read(tmp_path) == [leak]
