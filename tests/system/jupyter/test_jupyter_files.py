"""Tracked files, in a Jupyter kernel."""
import pytest

from frame_proxy import PROGRESS, rewriting


@pytest.mark.parametrize("shell", ["--ipython", "--no-ipython"])
def test_undo_takes_files_back_or_names_them(lab, start, shell):
    kept = lab.write("kept", "one\n")
    kernel = start("--track-files", shell)
    removal = "import os; os.remove('kept')"
    assert kernel.run(removal).text("stderr") == "cellar: files: deleted kept\n"
    assert "and files" in kernel.run("%undo --files").text()
    assert kept.read_text() == "one\n"
    kernel.run(removal)
    assert "stay changed" in kernel.run("%undo").text("stderr") and not kept.exists()


def test_progress_is_a_display_that_ends_empty(lab, supervisor, start):
    kernel = start("--socket", rewriting(lab, supervisor, PROGRESS))
    outcome = kernel.run("print('out')")
    [shown], [emptied] = outcome.all("display_data"), outcome.all("update_display_data")
    assert "7 files" in shown["data"]["text/plain"] and outcome.text() == "out\n"
    assert (emptied["data"], emptied["transient"]) == ({}, shown["transient"])
