"""Other people's clients, which tests use. What is missing is installed under build/.

A test makes one short attempt at that. scripts/clients runs this module, which takes its time.
"""
import fcntl
import os
import re
import shutil
import subprocess
import sys

import pytest

from harness import ROOT

FOLDER = ROOT / "build/test-tools"
MODAL = "modal@0.11.2"
MCP = {"v1": "sdk@1.32.3", "v2": "client@2.6.0"}
INSTALL_SECONDS = 600 if __name__ == "__main__" else 70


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
                               timeout=INSTALL_SECONDS, **options)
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


def _npm_package(name, package, **options):
    argv = ["npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", package, "--prefix"]
    return _install(name, argv, **options)


def modal_sdk():
    path = os.path.dirname(node()) + os.pathsep + os.environ["PATH"]
    return _npm_package(MODAL, MODAL, env=os.environ | {"PATH": path})


def mcp_client(major):
    return _npm_package(f"mcp-{MCP[major]}", f"@modelcontextprotocol/{MCP[major]}")


if __name__ == "__main__":
    try:
        kubectl()
        modal_sdk()
        for major in MCP:
            mcp_client(major)
    except pytest.skip.Exception as failure:
        sys.exit(str(failure))
