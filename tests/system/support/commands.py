"""The `cellar` command, against the test's supervisor."""
import subprocess

import pytest

import harness


@pytest.fixture
def cellar(lab, supervisor):
    """Runs the command, and gives its status, stdout and stderr."""
    def run(*words, **options):
        done = lab.cellar("--home", lab.home, *words, **options)
        return done.returncode, done.stdout, done.stderr
    return run


def follow(lab, *words):
    """Starts the command, and returns once it has printed the line "begun"."""
    child = lab.spawn(harness.CELLAR, "--home", lab.home, *words, text=True,
                      stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    assert child.stdout.readline() == "begun\n"
    return child
