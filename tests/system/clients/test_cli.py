"""The command line, `exec`, the commands that manage sessions, the manual and the completion."""
import json
import re
import signal
import subprocess
import sys

import pytest

import harness
import processes

CWD = "import os; print(os.getcwd())"
NAP = "import time; print('begun'); time.sleep(60)"


def outcome(done):
    return done.returncode, done.stdout, done.stderr


def start_nap(lab, *flags):
    child = lab.spawn(harness.CELLAR, "exec", NAP, *flags, text=True, stdin=subprocess.DEVNULL,
                      stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    assert child.stdout.readline() == "begun\n"
    return child


@pytest.mark.parametrize("words, cause", [
    ("exce 1", 'did you mean "exec"'),
    ("script.py", "cellar run FILE"),
    ("exec", "needs CODE"),
    ("exec 1 2", "one word too many"),
    ("exec -1", "put -- before it"),
    ("exec --jsno 1", 'did you mean "--json"'),
    ("exec -s a --session b 1", "given twice"),
    ("exec -s ../a 1", "../a"),
    ("exec 1 --timeout", "needs SECONDS"),
    ("exec --timeout nan 1", "number of seconds"),
    ("exec --network=lan 1", "none|host"),
    ("exec --sess a 1", 'unknown flag "--sess" (did you mean "--session"'),
    ("exec 1 -s", "-s needs NAME"),
    ("exec --home= 1", "--home is empty"),
    ("exec --json=yes 1", "takes no value"),
    ("ls --timeout 1", "ls does not take --timeout"),
    ("close a/b", "a/b"),
    ("run notes.txt", "is not an .ipynb"),
    ("run a.py -o a.py", "name it .ipynb"),
    ("\033[2J", "\\x1b[2J"),
])
def test_bad_usage(lab, words, cause):
    done = lab.cellar(*words.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith("usage:") and cause in done.stderr


def test_the_manual_has_every_command_and_flag(lab):
    text = lab.cellar("--help").stdout
    manual = (harness.ROOT / "man/cellar.1").read_text()
    commands, flags = re.findall(r"^  ([a-z]+) ", text, re.M), re.findall(r" -(-?[\w-]+)", text)
    assert "exec" in commands and {"s", "-session"} <= set(flags)
    assert not [name for name in commands if not re.search(rf"^\.It Cm {name}\b", manual, re.M)]
    assert not [name for name in flags if not re.search(rf"^\.It.* Fl {name}\s", manual, re.M)]


def test_version(lab):
    assert re.fullmatch(r"cellar \d+\.\d+\.\d+\n", lab.cellar("--version").stdout)


@pytest.mark.parametrize("code, expected", [
    ("print('hé', end=''); 6 * 7", (0, "hé\n42\n", "")),
    ("import sys; print('e', file=sys.stderr)", (0, "", "e\n")),
    ("print('a\\0b')", (0, "a\0b\n", "")),
    ("raise SystemExit(3)", (3, "", "")),
    ("raise SystemExit('no')", (1, "", "no\n")),
    ("-1", (0, "-1\n", "")),
    ("", (0, "", "")),
])
def test_exec(lab, code, expected):
    assert outcome(lab.cellar("exec", "--", code)) == expected


@pytest.mark.parametrize("code, status, saying", [
    ("1/0", 1, "ZeroDivisionError"),
    ("while True: pass", 124, "timed out"),
    ("import os; os.kill(os.getpid(), 9)", 137, "SIGKILL"),
])
def test_exec_fails_with_the_cell_and_keeps_its_output(lab, code, status, saying):
    done = lab.cellar("exec", "--timeout", 1 if status == 124 else 0, "print('before')\n" + code)
    assert (done.returncode, done.stdout) == (status, "before\n")
    assert saying in done.stderr and "\033" not in done.stderr


def test_exec_json(lab):
    done = lab.cellar("exec", "--json", "print('a'); 1/0")
    response = json.loads(done.stdout)
    assert (done.returncode, done.stderr) == (1, "")
    assert (response["stdout"], response["error"]["name"]) == ("a\n", "ZeroDivisionError")


def test_standard_input_is_the_code_or_its_data(lab):
    assert lab.cellar("exec", "-", input="x = 6\r\nx * 7\r\n").stdout == "42\n"
    done = lab.cellar("exec", "import sys; input('? '), sys.stdin.read()", input="a\nb\nc\n")
    assert outcome(done) == (0, "('a', 'b\\nc\\n')\n", "? ")


@pytest.mark.parametrize("flags, cause", [
    ("-k pyhton", 'did you mean "python"'),
    ("--python absent", "no such program"),
    ("--python /bin/false", "/bin/false"),
    ("--workspace absent", "No such file"),
    ("--socket absent", "no supervisor is running at absent"),
])
def test_a_flag_that_cannot_be_honoured(lab, flags, cause):
    done = lab.cellar("exec", *flags.split(), "print(1)")
    assert (done.returncode, done.stdout) == (1, "")
    assert cause in done.stderr


def test_the_workspace_is_the_current_folder_unless_that_is_too_broad(lab):
    inner = lab.write("in ner/é", "").parent
    assert outcome(lab.cellar("exec", CWD)) == (0, f"{lab.workspace}\n", "")
    assert lab.cellar("exec", "--workspace", "in ner", CWD).stdout == f"{inner}\n"
    for folder in ("/", lab.env["HOME"]):
        done = lab.cellar("exec", CWD, cwd=folder)
        assert done.returncode == 0 and done.stdout != f"{folder}\n"
        assert "too broad" in done.stderr


def test_an_environment_is_used_even_on_a_running_supervisor(lab, supervisor):
    venv = lab.root / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    words = ("--home", lab.home, "exec", "import sys; print(sys.prefix)")
    assert lab.cellar(*words).stdout == f"{sys.prefix}\n"
    assert lab.cellar(*words, "--python", venv).stdout == f"{venv}\n"
    assert lab.cellar(*words, env=lab.env | {"VIRTUAL_ENV": str(venv)}).stdout == f"{venv}\n"


def test_a_private_supervisor_outlasts_its_descendants(lab):
    """The script is a subreaper, so whatever is left becomes its child."""
    script = """if 1:
        import ctypes, os, subprocess, sys
        assert ctypes.CDLL(None).prctl(36, 1, 0, 0, 0) == 0
        subprocess.run(sys.argv[1:], check=True)
        try: print(os.wait())
        except ChildProcessError: print("nothing is left")"""
    done = lab.run(sys.executable, "-c", script, harness.CELLAR, "exec", "--protect", "pass")
    assert done.stdout == "nothing is left\n", done.stderr


def test_a_private_supervisor_leaves_nothing(lab):
    sleeper = processes.Sleeper()
    (lab.root / "tmp").mkdir()
    done = lab.cellar("exec", f"import subprocess; subprocess.Popen({sleeper.argv});",
                      env=lab.env | {"TMPDIR": str(lab.root / "tmp")})
    assert done.returncode == 0 and sleeper.is_gone()
    assert not list((lab.root / "tmp").iterdir()) and not (lab.root / "state").exists()


@pytest.mark.parametrize("how, status", [(signal.SIGINT, 130), (signal.SIGTERM, -signal.SIGTERM),
                                         (signal.SIGKILL, -signal.SIGKILL)])
def test_a_signal_ends_exec_and_its_processes(lab, how, status):
    child = start_nap(lab)
    family = processes.descendants(child.pid)
    child.send_signal(how)
    assert family and child.wait() == status
    harness.wait_until(lambda: not any(map(processes.is_alive, family)), "they have all gone")


def test_output_that_cannot_be_written(lab):
    child = lab.spawn(harness.CELLAR, "exec", "while True: print(1)", stdout=subprocess.PIPE)
    assert child.stdout.readline() == b"1\n"
    child.stdout.close()
    assert child.wait() == -signal.SIGPIPE
    with open("/dev/full", "w") as full:
        done = lab.cellar("exec", "1", stdout=full)
    assert done.returncode == 1 and "No space left" in done.stderr


def test_managing_sessions(lab, client):
    def cellar(*words):
        return lab.cellar("--home", lab.home, *words)

    napping = start_nap(lab, "--home", lab.home, "-s", "a")
    assert cellar("ls").stdout.splitlines()[1].split()[:4] == ["a", "python", "busy", "1"]
    assert outcome(cellar("interrupt", "a")) == (0, "", "")
    assert napping.wait() == 130

    assert outcome(cellar("restart", "absent", "a"))[:2] == (1, "")
    assert json.loads(cellar("ls", "--json").stdout)["sessions"][0]["generation"] == 2
    assert re.search(r"^cells +1$", cellar("status").stdout, re.M)
    assert outcome(cellar("close", "absent", "a")) == (0, "", "")
    assert client.sessions() == {}


def test_managing_starts_no_supervisor(lab):
    assert json.loads(lab.cellar("ls", "--json").stdout)["sessions"] == []
    assert outcome(lab.cellar("close", "a")) == (0, "", "")
    for words in (["restart", "a"], ["interrupt", "a"], ["status"], ["reload"], ["shutdown"]):
        done = lab.cellar(*words)
        assert done.returncode == 1 and "no supervisor is running" in done.stderr
    assert not (lab.root / "state").exists()


def test_reload_and_shutdown_by_socket(lab):
    supervisor = lab.serve(config="")
    where = ("--socket", supervisor.socket_path)
    assert json.loads(lab.cellar(*where, "status", "--json").stdout)["pid"] == supervisor.pid
    assert outcome(lab.cellar(*where, "reload")) == (0, "", "")
    (lab.root / "cellar.conf").write_text("[limits]\ntimeout = soon\n")
    assert "cellar.conf:2" in lab.cellar(*where, "reload").stderr

    napping = start_nap(lab, *where)
    assert outcome(lab.cellar(*where, "shutdown")) == (0, "", "")
    assert napping.wait() != 0 and supervisor.process.wait() == 0


def complete(lab, line):
    script = ('source "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1));'
              '_cellar "$1" "${!#}"; printf "%s\\n" "${COMPREPLY[@]}"')
    done = lab.run("bash", "-c", script, "bash", harness.ROOT / "scripts/cellar.bash",
                   harness.CELLAR, *line.split(" "))
    assert done.stderr == ""
    return sorted(done.stdout.split())


@pytest.mark.parametrize("line, offered", [
    ("re", "reload repl restart restore"),
    ("--home run -s exec do", "docs doctor"),
    ("ls --", "--help --home --json --socket --version"),
    ("exec --sandbox ", "auto off strict"),
    ("exec --network = h", "host"),
    ("shell a --allow-host c", "cran crates"),
    ("signal a 1 SIGUS", "SIGUSR1 SIGUSR2"),
    ("exec --workspace ", "folder"),
    ("exec --read c", "c.txt"),
    ("mcp --env XDG_STATE", "XDG_STATE_HOME"),
    ("run ", "a.py b.ipynb folder"),
    ("run b.ipynb -o c", "c.txt"),
    ("run b.ipynb -p name ", ""),
    ("run b.ipynb -p name 1 -f c", "c.txt"),
    ("run b.ipynb --cwd ", "folder"),
    ("exec ", ""),
    ("exec -- --", ""),
])
def test_completion(lab, line, offered):
    for name in ("a.py", "b.ipynb", "c.txt", "folder/d"):
        lab.write(name, "")
    assert complete(lab, line) == offered.split()


def test_completion_of_session_names(lab, client):
    for name in ("alpha", "also", "beta"):
        client.open(session=name)
    assert complete(lab, f"--home {lab.home} close beta al") == ["alpha", "also"]
    assert complete(lab, f"exec --home {lab.home} -s b") == ["beta"]


def test_completion_of_runs(lab, supervisor):
    done = lab.cellar("exec", "--home", lab.home, "-s", "alpha", "--json", "1")
    run = json.loads(done.stdout)["run"]
    assert complete(lab, f"--home {lab.home} attach a") == ["alpha"]
    assert complete(lab, f"--home {lab.home} attach alpha ") == [run]
    assert complete(lab, f"--home {lab.home} cancel -s alpha ") == [run]
    assert complete(lab, f"--home {lab.home} fork alpha ") == []


def test_a_private_supervisor_heeds_the_home_that_it_does_not_hold(lab):
    usual = lab.root / "config/cellar"
    usual.mkdir(parents=True)
    (usual / "cellar.conf").write_text("[nonsense]\n")
    lab.write("home/history.python", "private")
    done = lab.cellar("--home", "home", "--sandbox", "strict", "exec",
                      "import glob; glob.glob('home/*')")
    if "cannot be confined" in done.stderr:
        pytest.skip("user namespaces are forbidden here")
    assert (done.stdout, done.stderr) == ("[]\n", "")
