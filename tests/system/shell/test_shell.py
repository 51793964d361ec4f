"""Bash sessions: state, output, and all the ways in which a cell can end."""
import json
import shlex
import subprocess

import pytest

from harness import fails, ok
from terminal import PROMPT, Terminal


@pytest.fixture
def shell(lab, client):
    return client.open(kernel="bash", workspace=str(lab.workspace))


def test_state_persists(shell):
    ok(shell.run("""export A=1; declare b=2; declare -A m=([k]=3); f() { echo "f $*"; }
                    alias say='f said'; shopt -s nullglob; set -- p q; umask 077; mkdir d; cd d
                    exec 3>log"""))
    assert shell.stdout("""say $A $b ${m[k]} $2 none*; printenv A; umask; echo ${PWD##*/}
                           echo kept >&3; cat log""") == "f said 1 2 3 q\n1\n0077\nd\nkept\n"


def test_streams_are_apart_and_exact(shell):
    reply = ok(shell.run(r"printf 'out\r'; printf 'e\0\377' >&2; cat; read x || printf eof"))
    assert (reply["stdout"], reply["stderr"], reply["result"]) == ("out\reof", "e\0\ufffd", None)


def test_status_carries_over(shell):
    reply = fails(shell.run("true\n(exit 7)"), "exit_status")
    assert (reply["exit_code"], reply["error_lineno"]) == (7, 2) and not reply.get("exited")
    ok(shell.run("# nothing\n"))
    assert shell.stdout("echo $?") == "7\n"


SCRIPTS = [
    "echo a\nnope\necho $LINENO",
    "echo $((1/0)); echo skipped\necho $? $LINENO",
    "readonly r=1; f() { local l=1; r=2; } >/dev/null; f\necho \"$? ${l-unset}\"",
    "eval 'echo $((1/0))\necho on'; eval 'if'; echo $?",
    "(exit 3); echo $?; x=$(exit 4); echo $?; true | exit 5; echo $?; exit 6 & wait $!; echo $?",
    "(set -eu; echo $unset; echo no); echo $?; : ${unset?} | cat; (exec echo sub); echo end",
    "(trap 'echo bye' EXIT; set -e; false); echo $?; cat <(echo a) <(echo b)",
    "printf 'echo $0 $1; exit 9' >plain; chmod +x plain; ./plain arg; echo $?",
    "set -x; a=$(echo b); f() { :; }; f; eval :",
    "set -v\necho a # comment\nif :\nthen :; fi",
    "trap 'echo \"$BASH_COMMAND\"' DEBUG; trap 'echo err' ERR\nfalse\n: last",
    "trap 'echo got' INT USR1; kill -INT $$; kill -USR1 $$; echo on",
    "trap -p; grep -E 'Sig(Blk|Ign|Cgt)' /proc/self/status; yes | head -1; echo ${PIPESTATUS[0]}",
    "trap '' INT; grep SigIgn /proc/self/status; trap - INT; grep SigIgn /proc/self/status",
    "coproc cat; echo hi >&${COPROC[1]}; read -r -u ${COPROC[0]}; echo $REPLY $# $0",
    "cat <<END\nno end",
    "shopt -s extglob\necho @(a|b) \\",
    "shopt -s lastpipe; set -e; echo a | read v; echo $v; echo b | { read v; exit 3; }; echo no",
    "set -m; sleep 100 & kill %1; wait $! 2>/dev/null; echo $?; /bin/echo on",
    "touch file; compgen -f fi; compgen -c mapf; bind 'Tab: complete' 2>&-; read -e; echo $?",
    "enable -a | grep -vcx 'enable host'; return; break; echo $?",
]


def test_cells_behave_as_bash_does(lab, client):
    for script in SCRIPTS:
        real = subprocess.run(["env", "--default-signal", "bash", "-c", script],
                              cwd=lab.workspace, capture_output=True, text=True,
                              stdin=subprocess.DEVNULL, env={"PATH": lab.env["PATH"]})
        reply = client.open(kernel="bash", workspace=str(lab.workspace)).run(script)
        expected = real.stdout, real.stderr.replace("environment:", "bash:"), real.returncode
        assert (reply["stdout"], reply["stderr"], reply["exit_code"]) == expected, script


def is_bash_5_1(shell):
    return shell.stdout("echo $BASH_VERSION").startswith("5.1.")


ENDINGS = {
    "exit 0": 0, "exit 259": 3, "set -e; false": 1, "set -u; echo $unset": 1,
    "set -eu; x=$unset": 1, "set -eu; echo $((unset + 1)) >/dev/null": 1, ": ${unset?}": 1,
    "set -e; (exit 4)": 4, "trap 'exit 5' USR1; kill -USR1 $$; :": 5, "exec sh -c 'exit 6'": 6,
    "exec echo hidden >/dev/null": 0, "exec absent >/dev/null": 127, "set -e; cat <absent": 1,
}
SETTINGS = ["{}", "f() {{ local v=inner; {}; }}; T=1 f arg >/dev/null 2>&1",
            "f() {{ local v=inner IFS=:; eval {quoted}; }}; for i in 1 2; do f a; done </dev/zero",
            "echo 'f() {{ local v=inner; eval \"$1\"; }}; f \"$1\" >/dev/null' >s\n"
            ". ./s {quoted}"]


@pytest.mark.parametrize("setting", SETTINGS)
def test_an_ending_ends_only_the_cell_and_is_unwound(shell, setting):
    probe = ('set +eu; echo $$ $v $* ${T-} ${FUNCNAME-} $SHLVL; printf %q "$IFS"; trap -p EXIT;'
             'readlink /proc/$$/fd/*; printf "[%s]" $*; { local x; } 2>/dev/null; echo $?')
    ok(shell.run("v=outer; set -- a b"))
    if not is_bash_5_1(shell):
        ok(shell.run("trap 'echo exit trap' EXIT"))
    before = shell.stdout(probe)
    for ending, status in ENDINGS.items():
        code = setting.format(ending, quoted=shlex.quote(ending))
        reply = shell.run(code + "\necho not reached")
        assert (reply["exit_code"], reply["stdout"], reply["exited"]) == (status, "", True), code
        after = ok(shell.run(probe))
        assert (after["stdout"], after["stderr"], after["generation"]) == (before, "", 1), code


def test_traps_and_jobs_outlive_exec(shell):
    if is_bash_5_1(shell):
        pytest.skip("in bash 5.1, exec forgets the traps")
    ok(shell.run("trap 'echo got' USR1; sleep 100 & exec true"))
    assert shell.stdout("kill -USR1 $$; kill $!; wait $! 2>/dev/null; echo $?") == "got\n143\n"


@pytest.mark.parametrize("strict", ["", "set -e"])
def test_a_syntax_error_is_a_plain_error(shell, strict):
    ok(shell.run(strict))
    for bad in ("if true; then", "echo 'open", "echo $(if", "echo )", "a=(b (", "[[ a b c ]]",
                "f() {", "echo `", "echo $(("):
        reply = fails(shell.run(f"echo ran\n{bad}"), "exception", "line 2")
        assert (reply["stdout"], reply["error_lineno"]) == ("ran\n", 2), bad
        assert reply["stderr"].startswith("bash: line "), bad
        assert shell.stdout("echo $? @") == "2 @\n"


def test_a_cell_with_a_nul_does_not_run(shell):
    assert fails(shell.run("echo a\necho b\0c"), "exception", "NUL")["stdout"] == ""


def test_endless_recursion_is_an_error(shell):
    for code in ("f() { if :; then for i in 1; do f; done; fi; }; f", "e='eval $e'; eval $e",
                 "echo . ./s >s; . ./s"):
        assert "nesting level exceeded" in fails(shell.run(code), "exit_status")["stderr"]


def test_no_setting_hides_the_end_of_a_cell(shell):
    ok(shell.run("PS1='> '; PS0=x; PROMPT_COMMAND='echo noise'; TMOUT=1; set -n"))
    ok(shell.run("for fd in {3..300}; do eval \"exec $fd>/dev/null $fd>&-\"; done; :"))
    ok(shell.run("for fd in {3..300}; do echo junk >&$fd; done; exec <&- >&- 2>&-"))
    reply = ok(shell.run("echo out; echo err >&2"))
    assert (reply["stdout"], reply["stderr"], reply["generation"]) == ("out\n", "err\n", 1)


def test_children_inherit_only_the_standard_descriptors(shell):
    assert shell.stdout("ls /proc/self/fd; (cd /proc/$BASHPID/fd; echo *)") == (
        "0\n1\n2\n3\n0 1 2 254 3\n")  # A subshell keeps the channel, for `host`.


def test_each_session_is_a_shell_of_its_own(lab, client):
    code = """read -r pid _ _ parent _ </proc/self/stat
              [[ "$$ $BASHPID $PPID" = "$pid $pid $parent" && $PWD = $(pwd -P) ]] &&
              ((UID == $(id -u) && EUID == UID)) &&
              echo "$WORD $PAGER $GIT_TERMINAL_PROMPT" $RANDOM$RANDOM$RANDOM"""
    first, second = (client.open(kernel="bash", env={"WORD": "$(a)", "PAGER": "more"})
                     .stdout(code).split() for _ in range(2))
    assert first[:3] == second[:3] == ["$(a)", "more", "0"] and first[3] != second[3]


def test_a_cell_passes_for_the_script_that_is_run(shell):
    assert shell.stdout('echo "$0 $BASH_SOURCE"; BASH_ARGV0=d/x.sh') == "bash bash\n"
    assert shell.stdout('echo "$0 $BASH_SOURCE"') == "d/x.sh d/x.sh\n"


def test_a_copy_has_the_state_and_only_a_takeover_the_jobs(shell):
    ok(shell.run("v=1; mkdir d; cd d; trap 'touch ../left' EXIT; sleep 100 & pid=$$; RANDOM=1"))
    check = "wait; [[ $$ = $BASHPID && $$ != $pid && $PWD = $(pwd -P) ]] && echo $v $RANDOM"
    snapshot = ok(shell.ask("snapshot"))["snapshot"]
    run = ok(shell.ask("execute", code=f"{check}; exit 3", background=True))["run"]
    reply = fails(shell.ask("attach", run=run), "exit_status")
    assert reply["stdout"] == shell.stdout("echo $v $RANDOM; v=2; test ! -e ../left")
    ok(shell.ask("restore", snapshot=snapshot))
    assert shell.stdout(f"kill $! && {check}") == reply["stdout"]
    assert fails(shell.run("while :; do :; done", timeout=0.1), "timeout")["generation"] == 1


def test_cwd_lasts_for_one_cell(lab, shell):
    ok(shell.run("mkdir a b; cd a; cd .."))
    assert ok(shell.run("echo $PWD; cd /", cwd="b"))["stdout"] == f"{lab.workspace}/b\n"
    fails(shell.run("echo no", cwd="absent"), "not_found", "absent")
    assert shell.stdout("pwd -P; cd -") == f"{lab.workspace}\n{lab.workspace}/a\n"


def test_the_exit_trap_runs_when_the_session_closes(lab, shell):
    shell.run("trap 'echo bye >>left' EXIT; exit 1")
    assert not (lab.workspace / "left").exists()
    ok(shell.ask("close"))
    assert (lab.workspace / "left").read_text() == "bye\n"


def test_preloads_are_sourced(lab):
    preload = lab.write("rc.sh", "greet() { echo hello $#; }; alias hi=greet; false")
    client = lab.serve(config=f"""[kernel.rc]\nlanguage = bash\npreload = {preload}
                                  [kernel.bad]\nlanguage = bash\npreload = /absent.sh""").connect()
    assert client.open(kernel="rc").stdout("hi $? $@") == "hello 1\n"
    fails(client.ask("open", kernel="bad"), "no_kernel", "cannot preload /absent.sh")


def test_run_stops_a_script_only_where_bash_would(lab):
    script = lab.write("x.sh", "echo one; false\n# %%\necho two $LINENO\nexit 3\n# %%\necho no\n")
    done = lab.cellar("run", "--allow-errors", script)
    assert done.stdout == "one\ntwo 3\n"
    done = lab.cellar("run", lab.write("y.sh", "false\necho on\nexit 0\n# %%\necho no\n"))
    assert (done.stdout, done.returncode) == ("on\n", 0)
    done = lab.cellar("exec", "-k", "bash", "--json", "echo $((6 * 7))")
    assert json.loads(done.stdout)["stdout"] == "42\n"


def test_the_repl_reads_whole_commands(lab):
    terminal = Terminal(lab)
    try:
        terminal.command("cellar", "repl", "-k", "bash")
        terminal.expect(">>>")
        terminal.enter("for i in 1 2; do")
        terminal.expect(">>> for i in 1 2; do", "...")
        terminal.enter("echo n$i; done")
        terminal.expect("n1", "n2", ">>>")
        terminal.enter("exit")
        terminal.expect(">>> exit", PROMPT)
    finally:
        terminal.close()
