"""R sessions, on the real R."""
import base64
import os
import shutil
import struct
import time

import pytest

import probes
from harness import Session, fails, ok

pytestmark = pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")


@pytest.fixture
def r(lab, client):
    return client.open(kernel="r", workspace=str(lab.workspace))


def configured(lab, *lines, **popen):
    return lab.serve(config="\n".join(["[kernel.r]", "language = r", *lines]), **popen).connect()


def error_of(session, code):
    response = fails(session.run(code), "exception")
    return response["error"]["name"], response["error"]["message"], response["error_lineno"]


def plot_sizes(session, code):
    ok(session.run(code))
    images = [base64.b64decode(frame["data"]["image/png"], validate=True)
              for frame in session.client.frames if frame["type"] == "display"]
    assert all(image.startswith(b"\x89PNG") and image.endswith(b"IEND\xaeB`\x82")
               for image in images)
    return [struct.unpack(">II", image[16:24]) for image in images]


def test_values_are_printed_as_at_the_console(r):
    assert r.value("x <- c(1, 2, 3)") is None
    response = ok(r.run("x[1]; invisible(0); cat('said\\n')\r\nmean(x)"))
    assert (response["stdout"], response["result"]) == ("[1] 1\nsaid\n", "[1] 2")
    assert ok(r.run("5", silent=True))["result"] is None
    assert r.value(".Last.value") == "[1] 2"
    assert r.value("NULL") == "NULL"
    assert r.value("") is r.value("# nothing") is None
    assert r.value("data.frame(a = 1:2)") == "  a\n1 1\n2 2"
    assert r.value("function(a)  a # kept") == "function(a)  a"
    assert r.value("print.k <- function(x) cat('mine'); structure(1, class = 'k')") == "mine"
    assert r.value("setClass('A', list(v = 'list'))()").startswith('An object of class "A"')
    assert "Sum of Vector Elements" in r.value("?sum")


def test_cells_run_at_the_real_top_level(r):
    assert r.value("sys.nframe()") == "[1] 0"
    assert r.value("ls()") == "character(0)"
    assert "no loop" in error_of(r, "break")[1]
    ok(r.run("globalCallingHandlers(message = function(m) cat('seen'))"))
    assert r.stdout("message('m')") == "seen"
    ok(r.run("c <- paste <- list <- print <- NULL; rm(list = ls(all.names = TRUE))"))
    ok(r.run("paste0 <- length <- function(...) stop('masked'); options(error = NULL)"))
    assert error_of(r, "stop('still caught')") == ("simpleError", "still caught", 1)
    ok(r.run("sink('kept.txt'); 1"))
    assert r.value("sink(); readLines('kept.txt')") == '[1] "[1] 1"'


def test_warnings_and_messages_keep_their_order(r):
    response = ok(r.run("{ warning('a'); message('b'); system('echo c >&2'); warning('d') }; 1"))
    assert response["stderr"] == "Warning: a\nb\nc\nWarning: d\n"
    assert r.stdout("{ cat('a'); system('printf b'); cat('c') }") == "abc"
    response = ok(r.run("tryCatch(stop('told'), error = function(e) message(e)); try(stop('t'))"))
    assert response["stderr"] == 'toldError in try(stop("t")) : t\n'
    assert "converted from warning" in error_of(r, "options(warn = 2); warning('w')")[1]


def test_an_error_has_a_line_and_none_of_our_frames(r):
    ok(r.run("f <- function(a) {\n  a + 'b'\n}"))
    response = fails(r.run("1\ng <- function() {\n  f(1)\n}\ng()\nlater <- 1"), "exception")
    assert (response["stdout"], response["stderr"], response["error_lineno"]) == ("[1] 1\n", "", 3)
    assert response["error"]["traceback"] == (
        "Traceback (most recent call last):\n"
        "  <cell 2>#5: g()\n"
        "  <cell 2>#3 in g: f(1)\n"
        "  <cell 1>#2 in f: a + 'b'\n"
        'Error in a + "b": non-numeric argument to binary operator\n')
    assert r.stdout("traceback()") == "2: f(1) at <cell 2>#3\n1: g() at <cell 2>#5\n"
    assert r.value("exists('later')") == "[1] FALSE"
    assert error_of(r, "for (i in 1:3) {\n  i\n  log('a')\n}")[2] == 3
    assert error_of(r, "\nstop(errorCondition('m', class = 'mine'))") == ("mine", "m", 2)
    assert error_of(r, "print.k <- function(x) stop('p')\nstructure(1, class = 'k')")[1] == "p"
    assert error_of(r, "invokeRestart('abort')")[0] == "abort"


def test_endless_recursion_is_an_error(r):
    for _ in range(2):
        assert "stack" in error_of(r, "options(expressions = 5e5); f <- function() f(); f()")[1]
    fails(r.run("options(expressions = 500); f()"), "exception", "too deeply")
    response = fails(r.run("f <- function(n) if (n) f(n - 1) else stop(); f(60)"), "exception")
    assert "calls omitted" in response["error"]["traceback"]
    assert response["generation"] == 1


def test_a_cell_that_does_not_parse_runs_nothing(r):
    for rest, line in (")\n1", 2), ("1\nf(", 3), ("1\n'\\q'\n1\n1", 3), ("'\0'", None):
        name, _, lineno = error_of(r, "ran <- 1\n" + rest)
        assert (name, lineno) == ("parseError", line)
    assert r.value("exists('ran')") == "[1] FALSE"


def test_a_timeout_keeps_the_variables(r):
    ok(r.run("x <- 6"))
    for code in ("repeat {}", "Sys.sleep(60)", "{ Sys.sleep(0.001); repeat {} }",
                 "repeat system('sleep 60')", "repeat system2('sleep', 60, stdout = TRUE)",
                 "repeat try(Sys.sleep(60))",
                 "print.k <- function(x) repeat {}; structure(1, class = 'k')"):
        response = fails(r.run(code + "; x <- 0", timeout=0.15), "timeout")
        assert (response["exit_code"], response["generation"]) == (124, 1), code
    assert r.value("x") == "[1] 6"
    assert r.value("c(system('exit 3'), system2('true'))") == "[1] 3 0"


def test_output_is_streamed_until_an_interrupt(r):
    request = r.start("x <- 1\n{ cat('no newline'); repeat {} }", stream=True)
    assert r.client.frame(request)["text"] == "no newline"
    ok(r.ask("interrupt"))
    response = fails(r.finish(request), "interrupted")
    assert (response["exit_code"], response["error_lineno"], response["stderr"]) == (130, 2, "")
    assert r.value("x") == "[1] 1"


def test_quit_ends_the_cell_and_a_crash_the_kernel(r):
    response = fails(r.run("x <- 1; try(quit('yes', 3)); x <- 2"), "exit_status")
    assert response["exit_code"] == 3
    assert ok(r.run("q(); x <- 3"))["generation"] == 1
    assert r.value("c(x, dir.exists(tempdir()), file.exists('.RData'))") == "[1] 1 1 0"
    response = r.run("cat('last'); tools::pskill(Sys.getpid(), 11); Sys.sleep(60)")
    assert fails(response, "kernel_died", "SIGSEGV")["stdout"] == "last"
    assert r.value("exists('x')") == "[1] FALSE"
    fails(r.run("detach('Autoloads')"), "kernel_died")


def test_reads_ask_the_client(r):
    def converse(code, *lines):
        answers, prompts = iter(lines), []

        def answer(frame):
            prompts.append(frame["prompt"])
            r.client.write({"type": "input_response", "call": frame["call"], "text": next(answers)})

        return ok(r.run(code, answer, stdin=True))["result"], prompts

    assert converse("readline('Name? ')", "Zoë") == ('[1] "Zoë"', ["Name? "])
    assert converse("nchar(readLines(stdin(), 1))", "x" * 10_000)[0] == "[1] 10000"
    assert converse("menu(c('a', 'b'))", "2")[0] == "[1] 2"
    assert converse("(function(v) { browser(); v })(1)", "v <- 7", "c") == (
        "[1] 7", ["Browse[1]> "] * 2)
    assert r.value("c(interactive(), readline(), readLines(stdin()))") == '[1] "FALSE" ""     '

    request = r.start("readline()", stdin=True)
    assert r.client.frame(request)["type"] == "input_request"
    ok(r.ask("interrupt"))
    assert fails(r.finish(request), "interrupted")["generation"] == 1


def test_cwd_is_for_one_cell(lab, r):
    lab.write("sub/file", "")
    assert ok(r.run("dir()", cwd="sub"))["result"] == '[1] "file"'
    fails(r.run("stop()", cwd="sub"), "exception")
    assert "cannot enter" in r.run("ran <- 1", cwd="missing")["error"]["message"]
    assert r.value("c(dir(), ls())") == '[1] "sub"'


def test_text_is_utf8_and_capped_in_any_locale(client):
    r = client.open(kernel="r", env={"LC_ALL": "C", "NOTE": "né"}, max_output=100)
    response = ok(r.run("cat('日本', nchar('é'), Sys.getenv('NOTE')); '😀'"))
    assert (response["stdout"], response["result"]) == ("日本 1 né", '[1] "😀"')
    assert error_of(r, "stop('é')")[1] == "é"
    fails(r.run("stop(rawToChar(as.raw(255)))"), "exception")
    assert "characters omitted" in r.value("strrep('é', 1e5)")


def test_each_page_is_a_display(lab, r):
    ok(r.run("1"))
    assert r.value("'cairo' %in% names(getLoadedDLLs())") == "[1] FALSE"
    assert plot_sizes(r, "plot(1:3); abline(h = 2)") == [(840, 840)]
    ok(r.run("options(repr.plot.width = 4, repr.plot.height = 3, repr.plot.res = 100)"))
    assert plot_sizes(r, "par(mfrow = 1:2); for (i in 1:3) plot(i)") == [(400, 300)] * 2
    assert len(plot_sizes(r, "for (i in 1:2) { grid::grid.newpage(); grid::grid.circle() }")) == 2
    assert len(plot_sizes(r, "plot(1); dev.off(); png('own.png'); plot(2)")) == 1
    assert plot_sizes(r, "abline(h = 2); dev.off(); par('mar')") == []
    assert os.listdir(lab.workspace) == ["own.png"]

    fails(r.run("for (i in 1:2) { plot(i); cat(i) }; stop()", stream=True), "exception")
    assert [frame.get("text", "plot") for frame in r.client.frames] == ["1", "plot", "2", "plot"]
    assert r.value("dir(tempdir())") == "character(0)"


def test_inspect_runs_no_code(r):
    ok(r.run("""
        cars <- mtcars[1:2]; n <- c(1.5, NA); s <- "a\\n\\"é"; f <- function(a, b = 2) a
        k <- structure(list(a = 1), class = "k"); level <- factor("lo"); .hidden <- 1
        format.k <- print.k <- length.k <- names.k <- function(...) stop("ran")
        delayedAssign("lazy", stop("ran"))
        makeActiveBinding("active", function() stop("ran"), globalenv())"""))
    found = {row["name"]: (row["type"], row["preview"])
             for row in ok(r.ask("inspect"))["variables"] if not row["name"].endswith(".k")}
    assert found == {
        "active": ("active binding", ""), "cars": ("data.frame", "32 rows, 2 columns: mpg, cyl"),
        "f": ("function", "function (a, b = 2)"), "k": ("k", "list of 1: a"),
        "lazy": ("call", 'stop("ran")'), "level": ("factor", "lo"), "n": ("numeric", "1.5 NA"),
        "s": ("character", '"a\\n\\"é"')}
    ok(r.run("for (i in 1:600) assign(paste0('v', i), strrep('x', 1000))"))
    variables = ok(r.ask("inspect"))["variables"]
    assert (len(variables), max(len(row["preview"]) for row in variables)) == (500, 100)


def test_completion_help_and_completeness(r):
    def ask(kind, code):
        return ok(r.ask(kind, code=code + " # after", cursor=len(code)))

    assert ok(r.ask("inspect"))["variables"] == []
    ok(r.run("cars <- mtcars; twice <- function(x) 2 * x"))
    found = ask("complete", "'é'\nplot(cars$mp")
    assert (found["matches"], found["start"], found["end"]) == (["cars$mpg"], 9, 16)
    assert ask("complete", "stats::rnor")["matches"] == ["stats::rnorm"]
    assert ask("describe", "twice(c(1), ")["text"] == "twice <- function(x) 2 * x"
    assert "Standard Deviation" in ask("describe", "sd")["text"]
    assert "num [1:32]" in ask("describe", "cars$mpg")["text"]
    assert ask("describe", "unknown")["text"] == ""
    for code, status, indent in (("1", "complete", ""), ("  f(", "incomplete", "      "),
                                 ("1 +", "incomplete", ""), (" 'a(", "incomplete", ""),
                                 (")", "invalid", "")):
        judged = ok(r.ask("is_complete", code=code))
        assert (judged["status"], judged["indent"]) == (status, indent)


def test_sessions_share_neither_numbers_nor_folders(lab):
    client = configured(lab, "preload = splines")
    first, second = client.open(kernel="r"), client.open(kernel="r")
    for code in "runif(3)", "tempdir()":
        assert first.value(code) != second.value(code)
    assert first.value("set.seed(1); runif(1)") == "[1] 0.2655087"
    assert first.value("isNamespaceLoaded('splines')") == "[1] TRUE"


def test_snapshots_and_forks(client):
    def fork(**fields):
        return Session(client, ok(r.ask("fork", **fields)))

    r = client.open(kernel="r")
    assert plot_sizes(r, "x <- 1; writeLines('old', 'file'); plot(1)")
    snapshot = ok(r.ask("snapshot"))["snapshot"]
    drawn = r.value("x <- 2; runif(2)")
    ok(r.ask("restore", snapshot=snapshot))
    same, reseeded = fork(), fork(reseed=True)
    assert r.value("runif(2)") == same.value("runif(2)") == drawn != reseeded.value("runif(2)")

    fails(same.run("writeLines('new', 'file'); repeat {}", timeout=0.15), "timeout")
    assert plot_sizes(same, "plot(1, main = 'other fonts', family = 'serif', font.main = 3)")
    for session in same, reseeded:
        ok(session.ask("close"))
    assert r.value("c(x, readLines('file'), dir.exists(tempdir()))") == '[1] "1"    "old"  "TRUE"'
    response = r.run("x <- 3; tools::pskill(Sys.getpid(), 9)", protect=True)
    assert fails(response, "kernel_died")["recovered"]
    assert r.value("x") == "[1] 1"


def test_a_background_run(r):
    ok(r.run("x <- 1"))
    run = ok(r.ask("execute", code="x <- x + 1; cat('out'); x", background=True))["run"]
    response = ok(r.ask("attach", run=run))
    assert (response["stdout"], response["result"]) == ("out", "[1] 2")
    assert r.value("c(x, dir.exists(tempdir()))") == "[1] 1 1"


def test_a_time_limit_does_not_count_idleness(r):
    ok(r.run("setTimeLimit(elapsed = 0.2)"))
    fails(r.run("repeat {}"), "exception", "time limit")
    time.sleep(0.3)  # The passing of time is what is tested.
    assert r.value("1;" * 500 + "2") == "[1] 2"


def test_packages_install_into_the_private_home(lab, r):
    lab.write("tiny/DESCRIPTION", "Package: tiny\nVersion: 1.0\n")
    lab.write("tiny/NAMESPACE", "export(answer)\n")
    lab.write("tiny/R/answer.R", "answer <- function() 42\n")
    ok(r.run("install.packages('tiny', repos = NULL, INSTALL_opts = "
             "c('--no-docs', '--no-byte-compile', '--no-test-load'))"))
    ok(r.ask("restart"))
    assert r.value("tiny::answer()") == "[1] 42"
    assert r.value("startsWith(find.package('tiny'), normalizePath('~'))") == "[1] TRUE"
    assert r.client.open(kernel="r").value("system.file(package = 'tiny')") == '[1] ""'


@probes.needs_landlock
def test_under_landlock(lab):
    r = probes.serve(lab, "landlock").open(kernel="r")
    assert r.opened["isolation"] == "landlock"
    assert plot_sizes(r, "plot(1)")
    assert r.value(f"startsWith(c(tempdir(), .libPaths()[1]), '{lab.home}')") == "[1] TRUE TRUE"


def test_startup_files_are_not_read(lab):
    for folder in lab.workspace, lab.root / "user":
        (folder / ".Renviron").write_text("TOKEN=secret\n")
        (folder / ".Rprofile").write_text("planted <- 1\n")
    r = lab.serve().open(kernel="r")
    assert r.value("c(Sys.getenv('TOKEN'), ls())") == '[1] ""'


def test_closing_writes_files_out_and_leaves_no_folder(lab):
    scratch = lab.root / "tmp"
    scratch.mkdir()
    supervisor = lab.serve("--sandbox", "off", config="[sandbox]\npass_env = TMPDIR",
                           env=lab.env | {"TMPDIR": str(scratch)})
    r = supervisor.open(kernel="r", workspace=str(lab.workspace))
    assert os.listdir(scratch) == []
    ok(r.run("out <- file('out', 'w'); cat('kept', file = out)"
             "; .Last <- function() cat(' last', file = out)"))
    assert len(os.listdir(scratch)) == 1
    ok(r.ask("close"))
    assert (lab.workspace / "out").read_text() == "kept last"
    assert os.listdir(scratch) == []


def test_the_interpreter_may_be_r_itself(lab):
    client = configured(lab, f"interpreter = {shutil.which('R')}", "preload = splines")
    assert client.open(kernel="r").value("isNamespaceLoaded('splines')") == "[1] TRUE"


def test_a_missing_r_says_what_to_install(lab):
    client = lab.serve(env=lab.env | {"PATH": str(lab.workspace)}).connect()
    fails(client.ask("open", kernel="r"), "no_kernel", "r-base-core")


def test_a_missing_preload_is_named(lab):
    fails(configured(lab, "preload = absent").ask("open", kernel="r"), "no_kernel",
          "cannot preload absent")


def test_the_repl_and_scripts(lab):
    done = lab.cellar("repl", "-k", "r", input="f <- function(x) {\n  x + 1\n}\nf(1)\n")
    assert (done.returncode, done.stdout) == (0, "[1] 2\n")
    lab.write("x.R", "1 + 1\nif (sys.nframe() == 0) cat('main\\n')\n# %%\nstop('boom')\n")
    done = lab.cellar("run", "x.R")
    assert (done.returncode, done.stdout) == (1, "[1] 2\nmain\n")
    assert "#4: stop('boom')" in done.stderr
