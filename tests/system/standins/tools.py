"""The clients that the stand-ins are tested with. What is missing is installed under build/."""
import fcntl
import os
import re
import shutil
import subprocess

import pytest

from harness import ROOT

FOLDER = ROOT / "build/test-tools"
MODAL = "modal@0.11.2"


def _install(name, argv, **options):
    """Runs `argv` once for all tests, with the folder to fill as its last word."""
    folder = FOLDER / name
    try:
        FOLDER.mkdir(parents=True, exist_ok=True)
        with open(FOLDER / f"{name}.lock", "a+") as state:
            fcntl.flock(state, fcntl.LOCK_EX)
            if os.fstat(state.fileno()).st_size == 0:
                shutil.rmtree(folder, ignore_errors=True)
                subprocess.run([*argv, folder], check=True, capture_output=True, text=True,
                               timeout=70, **options)
                state.write("installed\n")
    except (OSError, subprocess.SubprocessError) as error:
        pytest.skip(f"cannot install {name}: {getattr(error, 'stderr', None) or error}")
    return folder


def _program(name, version_words, pattern, oldest, package):
    if found := shutil.which(name):
        said = subprocess.run([found, *version_words], capture_output=True, text=True).stdout
        if (version := re.search(pattern, said, re.M)) and int(version[1]) >= oldest:
            return found
    argv = ["micromamba", "create", "-qy", "-c", "conda-forge", package, "-p"]
    return str(_install(name, argv) / "bin" / name)


def kubectl():
    """A plain release, which runs `exec` over a WebSocket."""
    return _program("kubectl", ["version", "--client"], r"Client Version: v1\.(\d+)\.\d+$", 31,
                    "kubernetes-client>=1.31")


def node():
    return _program("node", ["--version"], r"^v(\d+)", 22, "nodejs=22")


def modal_sdk():
    path = os.path.dirname(node()) + os.pathsep + os.environ["PATH"]
    argv = ["npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", MODAL, "--prefix"]
    return _install(MODAL, argv, env=os.environ | {"PATH": path})
