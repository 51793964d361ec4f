"""cellar.conf as people save it: read like a clean file, or refused with its line and cause."""
import sys

import pytest

import common
from harness import SUPERVISOR, decode, ok

CLEAN = "[limits]\nmax_output = 5000\n[kernel.extra]\npreload = wave, colorsys\n"

SAME_AS_CLEAN = {
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "indentation": "  " + CLEAN.replace("\n", " \n\t  "),
    "comments": "# mine\n; [paths]\n" + CLEAN.replace("\n", " # it's \"so\" [\n"),
    "long lines": "#" * 5000 + "\n" + CLEAN.replace(" = ", " " * 5000 + "= "),
    "letter case": CLEAN.replace("limits", "Limits").replace("max_output", "MAX_Output"),
    "no spaces": CLEAN.replace(" ", ""),
    "quotes": '[limits]\nmax_output = "5000" ; few\n[kernel.extra]\npreload = "wave", "colorsys"',
    "TOML": "[ limits ]\nmax_output = 5_000\n[kernel.\"extra\"]\n"
            "preload = [\n  'wave',  # one\n  \"colorsys\",\n]\n",
}

FAULTS = [
    ("[limits]\n\ntimeuot = 1\n", 3, 'did you mean "timeout"'),
    ("\ufeff# x\r\n[limit]\r\n", 2, 'did you mean "limits"'),
    ("timeout = 1\n", 1, "[limits]"),
    ("[paths]\ntimeout = 1\n", 2, "[limits]"),
    ("[limits\n", 1, "heading"),
    ("[limits]\ntimeout\n", 2, "KEY = VALUE"),
    ("[limits]\ntimeout = soon\n", 2, "soon"),
    ("[limits]\ntimeout = -1\n", 2, "-1"),
    ("[limits]\ntimeout = 1,5\n", 2, "1,5"),
    ("[limits]\ntimeout =\n", 2, "timeout"),
    ("[limits]\nmax_output = 1.000\n", 2, "whole number"),
    ("[limits]\nmax_output = 99999999999999999999999\n", 2, "100000000"),
    ("[limits]\ngrace = 1\n[limits]\nGRACE = 2\n", 4, "twice"),
    ("[sandbox]\nmode = on\n", 2, "auto, strict or off"),
    ("[sandbox]\nhide_secrets = maybe\n", 2, "true"),
    ('[sandbox]\npass_env = ["A",\n"B"\n', 2, "closing"),
    ('[paths]\nhome = "/x\n', 2, "closing quote"),
    ("[paths]\nhome = \u201c/x\u201d\n", 2, "typographic"),
    ('[paths]\nhome = "C:\\cellar"\n', 2, "backslash"),
    ("[sandbox]\npass_env = A,\xa0B\n", 2, "no-break space"),
    ("[kernel]\n", 1, "NAME"),
    ("[paths]\nhome = /caf\xe9\n".encode("latin-1"), 2, "UTF-8"),
    (CLEAN.encode("utf-16"), 1, "UTF-16"),
]


@pytest.mark.parametrize("text", SAME_AS_CLEAN.values(), ids=SAME_AS_CLEAN)
def test_a_file_as_people_save_it(lab, text):
    client = lab.serve("--config", lab.write("cellar.conf", text)).connect()
    assert ok(client.ask("hello"))["max_output"] == 5000
    loaded = "import sys\n{'wave', 'colorsys'} <= set(sys.modules)"
    assert client.open(kernel="extra").value(loaded) == "True"


def test_a_fault_is_given_with_its_line(lab):
    for text, line, saying in FAULTS:
        done = lab.run(SUPERVISOR, "--check-config", lab.write("cellar.conf", text))
        assert done.returncode == 1, text
        assert f"cellar.conf:{line}: " in done.stderr and saying in done.stderr, text


def test_checking_a_good_file_creates_nothing(lab):
    for text in ("", f"[paths]\nhome = {lab.home}\n" + CLEAN):
        done = lab.run(SUPERVISOR, "--check-config", lab.write("cellar.conf", text))
        assert (done.returncode, done.stderr) == (0, "")
    assert not lab.home.exists()


def test_a_file_that_is_bad_or_unreadable_creates_nothing(lab):
    for path, saying in [(lab.write("bad", "[paths]\nhoem = /x\n"), "bad:2"),
                         (lab.root / "absent", "No such file"), (lab.workspace, "Is a directory"),
                         (lab.write("huge", "#" * 2_000_000), "limit")]:
        assert saying in common.refused(lab, "--config", path)
    assert not lab.home.exists()


def test_the_homes_own_file_is_read_and_a_broken_link_to_it_is_reported(lab):
    lab.home.mkdir()
    (lab.home / "cellar.conf").symlink_to(lab.workspace / "kept.conf")
    assert "cellar.conf: No such file" in common.refused(lab)
    lab.write("kept.conf", CLEAN)
    assert ok(lab.serve().connect().ask("hello"))["max_output"] == 5000


def test_flags_win_over_the_file(lab):
    client = lab.serve("--max-output", 7, "--preload", "wave", config=(
        f"[paths]\nhome = {lab.root}/unused\n[limits]\nmax_output = 5000\n"
        "[kernel.python]\ninterpreter = /absent\npreload = no_such_module\n")).connect()
    assert ok(client.ask("hello"))["max_output"] == 7
    assert client.open().opened["interpreter"] == sys.executable
    assert not (lab.root / "unused").exists()


@pytest.mark.parametrize("written, meant", [
    ('"дом #1"  # quoted', "work/etc/дом #1"), ("a#b;c", "work/etc/a#b;c"), ("~/h", "user/h")])
def test_paths_are_taken_from_the_files_folder_or_the_users_home(lab, written, meant):
    config = lab.write("etc/cellar.conf", f"[paths]\nhome = {written}\n")
    lab.run(SUPERVISOR, "--listen", "--config", config, "--exit-idle", 0.1, check=True)
    assert (lab.root / meant / "run/client").is_dir()


def test_a_stdio_supervisor_takes_the_limits_but_not_the_home(lab):
    config = lab.write("cellar.conf", f"[paths]\nhome = {lab.home}\n" + CLEAN)
    done = lab.run(SUPERVISOR, "--stdio", "--config", config, text=False,
                   input=b'{"type":"hello","id":1}\n')
    assert decode(done.stdout)["max_output"] == 5000 and not lab.home.exists()
