"""inspect, complete, describe and is_complete in bash sessions."""
import pytest

from harness import ok


@pytest.fixture
def shell(client):
    return client.open(kernel="bash", env={"GIVEN": "1"})


def test_inspect_lists_what_is_the_users(shell):
    assert ok(shell.ask("inspect"))["variables"] == []
    ok(shell.run("""s=$'é\\377'; declare -i n=4; a=(x y); declare -A m=([k]=v); declare -n r=s
                    printf -v long %1000s; f() { :; }; alias l=ls; PAGER=less
                    cd /; [[ a =~ a ]]"""))
    rows = {row["name"]: (row["type"], row["preview"])
            for row in ok(shell.ask("inspect"))["variables"]}
    assert rows.pop("f")[0] == "function"
    assert rows == {
        "s": ("string", "é\ufffd"), "n": ("integer", "4"), "a": ("array", '([0]="x" [1]="y")'),
        "m": ("associative array", '([k]="v" )'), "r": ("nameref", "s"), "l": ("alias", "ls"),
        "long": ("string", " " * 197 + "..."), "PAGER": ("string", "less")}
    ok(shell.run("declare v{1..600}=1"))
    assert len(ok(shell.ask("inspect"))["variables"]) == 500


def test_complete(shell):
    ok(shell.run("""zq_var=1; zq_fun() { :; }; alias zq_alias=:; mkdir 'my dir' bin
                    touch 'my dir/a$b' bin/zq_{prog,data}; chmod +x bin/zq_prog
                    PATH+=:$PWD/bin"""))
    for code, start, matches in [
        ("zq_", 0, ["zq_alias", "zq_fun", "zq_prog"]), ("echo é | if zq_f", 12, ["zq_fun"]),
        ("echo \"${zq_", 8, ["zq_var"]), ("ls my", 3, ["my\\ dir/"]), ("mapf", 0, ["mapfile"]),
        ("ls my\\ dir/", 3, ["my\\ dir/a\\$b"]), ("ls 'my d", 4, ["my dir/"]),
        ("bin/", 0, ["bin/zq_prog"]), ("cat <bin/zq_d", 5, ["bin/zq_data"]),
        ("# it's\nesa", 7, ["esac"]), ("ls $(touch made)/", 16, None),
    ]:
        reply = ok(shell.ask("complete", code=code + " rest", cursor=len(code)))
        assert (reply["start"], reply["end"]) == (start, len(code)), code
        assert matches is None or reply["matches"] == matches, code
    ok(shell.run("test ! -e made"))


def test_describe(shell):
    ok(shell.run("greet() { echo hello; }; count=(1 2)"))
    for code, cursor, part in [("greet me", 2, "echo hello"), ("cd /", 2, "working directory"),
                               ("echo $count.", 7, 'declare -a count=([0]="1"'), ("ls", 1, "/ls")]:
        assert part in ok(shell.ask("describe", code=code, cursor=cursor))["text"]
    assert ok(shell.ask("describe", code="absent_name"))["text"] == ""
    reply = ok(shell.run(":"))
    assert reply["stdout"] == reply["stderr"] == ""


def test_is_complete_runs_nothing(shell):
    ok(shell.run("alias begin={; set -ev; trap 'touch made' EXIT"))
    for status, texts in {
        "complete": ["", "# '", "touch made", "if a; then b; fi\n", "cat <<E\nx\nE", "a &"],
        "incomplete": ["if a; then", "echo 'a", "a |", "a \\", "cat <<E\nx", "f() {", "echo $(a",
                       "begin a", "a=(1", "[[ a &&", "a\ncase x in\n"],
        "invalid": ["fi", "echo )", "a ;; b", "a=(b (", "a\0"],
    }.items():
        for text in texts:
            assert ok(shell.ask("is_complete", code=text))["status"] == status, text
    assert ok(shell.run("test ! -e made"))["stderr"] == "test ! -e made\n"
