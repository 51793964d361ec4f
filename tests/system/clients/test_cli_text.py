"""`cellar exec --text`. The renderer's own cases are in tests/vectors/render.json."""


def test_a_success_is_its_output_alone(lab):
    done = lab.cellar("exec", "--text", r"print('\033[1m10%\r99%\033[0m'); 6 * 7")
    assert (done.returncode, done.stdout, done.stderr) == (0, "99%\n42\n", "")


def test_a_failure_is_all_on_standard_output(lab):
    done = lab.cellar("exec", "--text", "import sys; print('a'); sys.stderr.write('b'); 1 / 0")
    assert (done.returncode, done.stderr) == (1, "")
    assert done.stdout.startswith("a\n[stderr]\nb\nTraceback")
    assert done.stdout.endswith("ZeroDivisionError: division by zero\n[exit code: 1]\n")


def test_the_status_is_the_cells(lab):
    done = lab.cellar("exec", "--text", "raise SystemExit(3)")
    assert (done.returncode, done.stdout) == (3, "[exit code: 3]\n")


def test_there_is_one_format_at_a_time(lab):
    done = lab.cellar("exec", "--text", "--json", "1")
    assert done.returncode == 2 and "not both" in done.stderr
