"""`cellar run` with papermill's command line, beside the real papermill where that decides."""
import base64
import datetime
import json
import pprint
import shutil
import subprocess

import pytest
from nbformat import v4

import harness
import notebooks
import pythons
from notebooks import parameters, printed, read, reference, write

WORDS = ["1", "-1", "+5", "007", "1_000", " 2 ", str(2**70), "-0", "1.10", ".5", "5.", "1e3",
         "1e-7", "0.0001", "1e16", "123456789012345.6", "-0.0", "1_0.2_5", "inf", "-Infinity",
         "nan", "True", "False", "None", "true", "none", "", "1__0", "1,5", "0x10", "[1, 2]", '"5"',
         "2024-01-02", "a=b", "--flag", "--", "C:\\new", "é😀\n", '"); print(1) #']

YAML = r"""
base: &base {lr: 0.01, layers: [1, 2, {deep: ~}]}
other: &other {lr: 5, extra: x}
merged:
  lr: 0.5
  <<: [*base, *other]
first_wins: {<<: [*other, *base]}
alias: *base
truths: [yes, No, ON, off, true, FALSE, y, n, tRue]
nulls: [~, null, NULL, None, '']
empty:
integers: [0, -0, +7, 017, 08, 0x1F, -0b101, 1_000, 12:30, 1:02:03, 0o17, 123456789012345678901234]
floats: [1.10, 1., .5, -.5, 1e3, 1.0e3, 1.0e+3, 1_0.5, 1:30.5, .inf, -.INF, .NaN, 1.5e-07]
dates: [2024-01-02, 2024-01-02 03:04:05]
quoted: ['1', "true", "a\tb\u00e9\0", 'it''s']
tagged: [!!str 5, !!float 1, !!int "7", !!bool "yes", !!null "", !!float 1e3]
keys: [{1: a, 1.50: b, no: c}, {~: d}, {"<<": e}]
literal: |
  one
  "two"
folded: >-
  a
  b
twice: 1
twice: 2
"""


def injected_values(lab, name):
    [source] = [cell.source for cell in read(lab, name).cells
                if "injected-parameters" in cell.metadata.tags]
    values = {}
    exec(source, {}, values)
    return [(key, pprint.pformat(value)) for key, value in values.items()]


def assert_same_parameters(lab, *flags):
    write(lab, parameters(""))
    reference(lab, "papermill", "in.ipynb", "theirs.ipynb", "--prepare-only", *flags)
    done = lab.cellar("run", "in.ipynb", "out.ipynb", "--prepare-only", *flags)
    assert done.returncode == 0, done.stderr
    assert injected_values(lab, "out.ipynb") == injected_values(lab, "theirs.ipynb")


@pytest.mark.parametrize("flag", ["-p", "-r"])
def test_words_get_papermills_types(lab, flag):
    assert_same_parameters(lab, *(word for n, value in enumerate(WORDS)
                                  for word in (flag, f"v{n}", value)))


def test_yaml_gets_pyyamls_types(lab):
    lab.write("values.yaml", YAML)
    assert_same_parameters(lab, "-f", "values.yaml")


def test_which_flag_wins(lab):
    lab.write("one.yaml", "a: f1\nb: f1\nc: f1\nd: f1\ne: f1\nnested: {x: 1}")
    lab.write("two.json", '{"d": "f2", "nested": {"y": 2}}')
    lab.write("empty.yml", "# nothing\n")
    assert_same_parameters(
        lab, "--parameters_raw", "a", "1", "-p", "a", "2", "-p", "b", "3", "--parameters", "b", "4",
        "-y", "{b: y, c: y}", "-f", "one.yaml", "--parameters_file", "two.json", "-f", "empty.yml",
        "-b", base64.b64encode(b"e: b\ng: b").decode(), "--inject-input-path")


def test_both_forms_of_p_together(lab):
    write(lab, parameters("a = b = c = None\nzip = '10115'"), "print([a, b, c, zip])")
    done = lab.cellar("run", "-p", "a", "true", "in.ipynb", "-p", "b=true", "-r", "c=1",
                      "-p", "zip=20095", "out.ipynb")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert printed(read(lab)) == "['true', True, '1', '20095']\n"
    assert read(lab).metadata.papermill.parameters \
        == {"a": "true", "b": True, "c": "1", "zip": "20095"}


def test_a_json_file_is_read_as_json(lab):
    lab.write("p.json", json.dumps({"rate": 1e-5, "face": "😀"}, indent="\t"))
    write(lab, "print([rate, face])")
    assert lab.cellar("run", "in.ipynb", "-f", "p.json").stdout == "[1e-05, '😀']\n"


def test_a_doubtful_type_is_kept_and_named(lab):
    write(lab, parameters("dry = True\nzip = '10115'"), "print([dry, zip])")
    done = lab.cellar("run", "in.ipynb", "-p", "dry", "false", "-p", "zip", "01067")
    assert done.stdout == "['false', 1067]\n"
    assert 'set to the text "false"' in done.stderr and "give it with -r" in done.stderr


@pytest.mark.parametrize("language, code, expected", [
    ("bash", 'printf "%s|" "$text" "$flag" "$nothing" "$rate" "${items[@]}"',
     "it's $(x)|true||1.5|1|a b|inf|"),
    ("R", "cat(text, flag, is.null(nothing), rate, items[[2]], items[[3]])",
     "it's $(x) TRUE TRUE 1.5 a b inf"),
])
def test_values_in_other_languages(lab, language, code, expected):
    if not shutil.which(language):
        pytest.skip(f"{language} is missing")
    write(lab, code, language=language)
    done = lab.cellar("run", "in.ipynb", "-k", notebooks.KERNELS[language], "-p", "flag", "True",
                      "-r", "text", "it's $(x)", "-p", "nothing", "None", "-p", "rate", "1.50",
                      "-y", "items: [1, a b, inf]")
    assert (done.returncode, done.stdout) == (0, expected)


def test_the_shell_has_no_mappings(lab):
    write(lab, "touch ran", language="bash")
    done = lab.cellar("run", "in.ipynb", "-y", "a: {b: 1}")
    assert done.returncode == 1 and "cannot hold a mapping" in done.stderr
    assert not (lab.workspace / "ran").exists()


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))


@pytest.mark.parametrize("words, status, saying", [
    (["-y", "a: 1\nb: [1"], 1, "not valid YAML"),
    (["-y", "a: 1\n\tb: 2"], 1, "--parameters-yaml:2:"),
    (["-y", "a:1"], 1, "space after the colon"),
    (["-y", "a: 1\n---\nb: 2"], 1, ":2: a second YAML document"),
    (["-y", "a: *nothing"], 1, "*nothing"),
    (["-y", "a: &a [*a]"], 1, "*a"),
    (["-y", "a: !!python/object/apply:os.system [id]"], 1, "the tag"),
    (["-y", "a: !!int x"], 1, '"x" is not a'),
    (["-y", "a: " + "[" * 5000], 1, "over 100 deep"),
    (["-y", BOMB], 1, "aliases expand"),
    (["-y", "a: 0x" + "f" * 17], 1, "over 64 bits"),
    (["-y", "'open(\"ran\", \"w\"); a': 1"], 1, "not a variable's name"),
    (["-b", "a: 1"], 1, "not base64"),
    (["-f", "absent.yaml"], 1, "cannot read absent.yaml"),
    (["-r", "a"], 2, "has no value"),
    (["--cwd", "absent"], 1, "--cwd absent"),
    (["--cwd", "in.ipynb"], 1, "not a directory"),
    (["--cwd", "/"], 1, "cells do not see that folder"),
    (["--cwd", "../user"], 1, "cells do not see that folder"),
    (["--cwd", "../run", "--workspace", "."], 1, "cells do not see that folder"),
    (["-k", "myenv"], 1, "--python"),
    (["--stdout-file", "log"], 2, "--log-output"),
    (["-l", "python"], 2, "--kernel"),
    (["--execution-timeout", "1", "--timeout", "1"], 2, "only one"),
    (["--prepare-only"], 2, "needs an output"),
    (["data.csv"], 2, "put -- before it"),
    (["a.ipynb", "b.ipynb"], 2, "one word too many"),
    (["a.ipynb", "-o", "b.ipynb"], 2, "given twice"),
    (["{year}.ipynb"], 1, "{year}"),
    (["--", "x"], 2, "parameters with -p"),
], ids=lambda value: str(value)[:30])
def test_a_bad_command_line_runs_nothing(lab, words, status, saying):
    write(lab, "open('ran', 'w')")
    done = lab.cellar("run", "in.ipynb", *words)
    assert done.returncode == status and saying in done.stderr, done.stderr
    assert [path.name for path in lab.workspace.iterdir()] == ["in.ipynb"]


def test_a_command_line_from_a_pipeline(lab):
    write(lab, "print(year, PAPERMILL_INPUT_PATH)", "import time; time.sleep(60)")
    done = lab.cellar("run", "in.ipynb", "{{r}}-{year}.ipynb", "-k", "python3", "--no-progress-bar",
                      "-p", "year", "2025", "--request-save-on-cell-execute", "--inject-paths",
                      "--execution-timeout", "2")
    notebook = read(lab, "{r}-2025.ipynb")
    assert (done.returncode, printed(notebook)) == (1, "2025 in.ipynb\n")
    assert notebook.cells[-1].metadata.papermill.status == "failed"


def test_a_configured_kernel_wins_over_jupyters_name(lab):
    (lab.root / "config/cellar").mkdir(parents=True)
    (lab.root / "config/cellar/cellar.conf").write_text("[kernel.python3]\npreload = wave\n")
    write(lab, "import sys; print('wave' in sys.modules)")
    for kernel, expected in ("python3", "True\n"), ("cellar-python", "False\n"):
        assert lab.cellar("run", "in.ipynb", "-k", kernel).stdout == expected


def test_a_notebook_through_a_pipe_with_its_output_logged(lab):
    source = write(lab, "print('text')", "display('shown'); 6 * 7").read_text()
    done = lab.cellar("run", "-", "-", "--log-output", input=source)
    assert done.stderr == "text\n'shown'\n42\n"
    assert json.loads(done.stdout)["cells"][0]["outputs"][0]["text"] == ["text\n"]


def test_an_output_that_is_a_descriptor_is_written_once(lab):
    write(lab, "1", "print(2)")
    with open(lab.workspace / "out.ipynb", "w") as output:
        done = lab.cellar("run", "in.ipynb", "/dev/stdout", stdout=output)
    assert (done.returncode, done.stderr, printed(read(lab))) == (0, "", "2\n")


def shape(metadata):
    """Times become their form, so that two runs compare."""
    return {key: "float" if isinstance(value, float)
            else (len(value), value[-1]) if isinstance(value, str) and value[:2] == "20" else value
            for key, value in metadata.items() if key not in ("version", "output_path")}


@pytest.mark.parametrize("last", ["pass", "1 / 0"])
def test_the_metadata_is_papermills(lab, last):
    write(lab, v4.new_markdown_cell("a"), parameters("n = 1"), "",
          v4.new_code_cell("1 / 0", metadata={"tags": ["raises-exception"]}),
          v4.new_code_cell("1 / 0", metadata={"tags": ["skip-execution"]}), last,
          v4.new_markdown_cell("b"), "n")
    lab.run(pythons.find("lab"), "-m", "papermill", "in.ipynb", "theirs.ipynb",
            "-p", "n", "2")
    lab.cellar("run", "in.ipynb", "out.ipynb", "-p", "n", "2")

    def shapes(notebook):
        return [shape(notebook.metadata.papermill)] + [
            (cell.source, shape(cell.metadata.papermill), shape(cell.metadata.get("execution", {})))
            for cell in notebook.cells if "papermill-error-cell-tag" not in cell.metadata.tags]

    assert shapes(read(lab)) == shapes(read(lab, "theirs.ipynb"))
    lab.cellar("run", "theirs.ipynb", "again.ipynb", "--allow-errors")
    assert len(read(lab, "again.ipynb").cells) == len(read(lab).cells)


def test_the_times_are_true(lab):
    write(lab, "import time; print(time.time()); time.sleep(0.2)")
    lab.env["TZ"] = "Asia/Tokyo"
    lab.cellar("run", "in.ipynb", "out.ipynb")
    record = read(lab).cells[0].metadata.papermill
    start, end = (datetime.datetime.fromisoformat(record[key]).timestamp()
                  for key in ("start_time", "end_time"))
    assert start <= float(printed(read(lab))) <= end - 0.2
    assert record.duration == pytest.approx(end - start, abs=1e-5)


def statuses(lab, name):
    if not (lab.workspace / name).exists():
        return []
    return [cell.metadata.get("papermill", {}).get("status") for cell in read(lab, name).cells]


@pytest.mark.parametrize("count, output", [(2, "out.ipynb"), (2, "in.ipynb"), (400, "out.ipynb")])
def test_sigkill_leaves_the_cells_that_ended(lab, count, output):
    """The long notebook uses up the time for saving, so its last save is put off."""
    old = v4.new_code_cell("3", outputs=[v4.new_output("stream", text="old")], execution_count=9)
    write(lab, *["print('x' * 9999)"] * count, "import time; time.sleep(600)", old)
    child = lab.spawn(harness.CELLAR, "run", "in.ipynb", output, stdin=subprocess.DEVNULL)
    expected = ["completed"] * count + ["running", "pending"]
    harness.wait_until(lambda: statuses(lab, output) == expected, "the long cell is saved")
    child.kill()
    child.wait()
    notebook = read(lab, output)
    assert printed(notebook) == ("x" * 9999 + "\n") * count + "old" * (output == "in.ipynb")
    assert notebook.metadata.papermill.end_time is None


def test_a_large_notebook_is_not_saved_for_every_quick_cell(lab):
    write(lab, "import os; seen = set()", v4.new_markdown_cell("line\n" * 500_000),
          *["seen.add(os.stat('out.ipynb').st_mtime_ns)"] * 500, "print(len(seen))")
    assert lab.cellar("run", "in.ipynb", "out.ipynb").returncode == 0
    assert 1 <= int(printed(read(lab))) < 100


def test_a_failed_save_does_not_stop_the_run(lab):
    (lab.workspace / "results").mkdir()
    write(lab, "import os; os.rename('results', 'away')", "os.rename('away', 'results')",
          "print(1)")
    done = lab.cellar("run", "in.ipynb", "results/out.ipynb")
    assert done.returncode == 0 and "the run goes on" in done.stderr
    assert printed(read(lab, "results/out.ipynb")) == "1\n"


@pytest.mark.parametrize("flags", [[], ["--trusted"]])
@pytest.mark.parametrize("language, code", [
    ("python", "import helper"),
    ("python", "open('data/a.csv')"),
    ("python", "import os; open(os.path.abspath('data/a.csv'))"),
    ("python", "open('data/new.csv', 'w')"),
    ("bash", "cat data/a.csv"),
    ("R", "readLines('data/a.csv')"),
])
def test_the_hint_names_cwd_and_it_helps(lab, language, code, flags):
    if language == "R" and not shutil.which("R"):
        pytest.skip("R is missing")
    lab.write("week1/helper.py", "")
    lab.write("week1/data/a.csv", "1\n")
    write(lab, code, name="week1/a.ipynb", language=language)
    done = lab.cellar("run", "week1/a.ipynb", *flags)
    assert done.returncode == 1 and f"give --cwd {lab.workspace}/week1" in done.stderr
    done = lab.cellar("run", "week1/a.ipynb", "out.ipynb", "--cwd", "week1", *flags)
    assert (done.returncode, done.stderr) == (0, "") and read(lab)


def test_no_hint_for_a_file_that_is_nowhere(lab):
    write(lab, "open('absent.csv')", name="week1/a.ipynb")
    done = lab.cellar("run", "week1/a.ipynb")
    assert done.returncode == 1 and "--cwd" not in done.stderr


def test_cwd_inside_and_outside_the_current_folder(lab):
    write(lab, "import os; open('made', 'w'); print(os.getcwd(), os.path.exists('../in.ipynb'))")
    for folder, sees_notebook in (lab.workspace / "sub", True), (lab.root / "elsewhere", False):
        folder.mkdir()
        done = lab.cellar("run", "in.ipynb", "--cwd", folder)
        assert done.stdout == f"{folder} {sees_notebook}\n" and (folder / "made").exists()


def test_cwd_is_not_ignored_for_a_session_that_exists(lab):
    write(lab, "1")
    assert lab.cellar("run", "in.ipynb", "-s", "a", "--cwd", ".").returncode == 0
    done = lab.cellar("run", "in.ipynb", "-s", "a", "--cwd", ".")
    assert done.returncode == 1 and "keeps its working directory" in done.stderr


@pytest.mark.parametrize("name, code", [
    ("s.py", "import sys\n# %%\nprint(*sys.argv[1:], sep='|', end='|')"),
    ("s.sh", ':\n# %%\nprintf "%s|" "$@"'),
    ("s.R", "f <- function() commandArgs(TRUE)\nenvironment(f) <- asNamespace('utils')\n"
            "# %%\ncat(paste0(f(), '|'), sep = '')"),
])
def test_a_script_takes_arguments(lab, name, code):
    if name == "s.R" and not shutil.which("R"):
        pytest.skip("R is missing")
    arguments = ["--help", "-p", "", "--", "it's \"$(x)\" \\ é\n", "{path}", "out.ipynb"]
    expected = "".join(f"{word}|" for word in arguments)
    lab.write(name, code)
    assert lab.cellar("run", name, "--", *arguments).stdout == expected
    assert lab.cellar("run", "--", name, *arguments).stdout == expected
    assert lab.cellar("run", name).stdout == "|"
    lab.cellar("run", name, "out.ipynb", "--", *arguments)
    assert printed(read(lab)) == expected


@pytest.mark.parametrize("plant, is_saved", [
    ("os.remove('out/a.ipynb'); os.symlink('{outside}/a.ipynb', 'out/a.ipynb')", True),
    ("os.rename('out', 'old'); os.symlink('{outside}', 'out')", False),
    ("shutil.rmtree('out'); os.mkdir('out')", True)])
def test_a_link_that_a_cell_makes_does_not_move_the_output(lab, plant, is_saved):
    victim = lab.write("../outside/a.ipynb", "mine")
    lab.write("a.py", "import os, shutil\n" + plant.format(outside=victim.parent.resolve()))
    (lab.workspace / "out").mkdir()
    done = lab.cellar("run", "a.py", "out/a.ipynb")
    assert (victim.read_text(), done.returncode == 0) == ("mine", is_saved), done.stderr
    assert ('"cells"' in (lab.workspace / "out/a.ipynb").read_text()) == is_saved
