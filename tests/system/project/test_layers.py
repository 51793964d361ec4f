"""scripts/check-includes, on small trees."""
import subprocess

import pytest

from harness import ROOT


def check(tree, source, header):
    for top in "common", "protocol", "supervisor", "helpers", "worker", "client":
        (tree / top).mkdir()
    (tree / source).parent.mkdir(exist_ok=True)
    (tree / source).write_text(f'#include "{header}"\n')
    return subprocess.run([ROOT / "scripts/check-includes", tree], capture_output=True, text=True)


@pytest.mark.parametrize("source, header", [
    ("supervisor/local/a.c", "supervisor/local/b.h"),
    ("supervisor/local/a.c", "supervisor/session/b.h"),
    ("supervisor/main.c", "supervisor/daemon/b.h"),
    ("helpers/a.c", "protocol/b.h"),
])
def test_an_include_of_a_lower_layer_passes(tmp_path, source, header):
    done = check(tmp_path, source, header)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


@pytest.mark.parametrize("source, header, words", [
    ("supervisor/session/a.c", "supervisor/local/b.h", "may not include"),
    ("supervisor/local/a.c", "supervisor/remote/b.h", "may not include"),
    ("supervisor/remote/a.c", "supervisor/local/b.h", "may not include"),
    ("supervisor/local/a.c", "supervisor/new/b.h", "may not include"),
    ("supervisor/new/a.c", "supervisor/base/b.h", "is in no layer"),
    ("helpers/a.c", "supervisor/base/b.h", "may not include"),
    ("common/a.c", "protocol/b.h", "may not include"),
])
def test_any_other_include_is_refused(tmp_path, source, header, words):
    done = check(tmp_path, source, header)
    assert done.returncode != 0
    assert done.stdout.startswith(f"{source}:1:") and words in done.stdout
