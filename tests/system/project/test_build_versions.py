"""Cellar builds on the oldest system that it supports, and what a newer system builds runs there.

The other versions of glibc, CPython and bash are conda-forge's, which scripts/conda installs.
"""
import os
import pathlib
import re
import shutil
import sys

import pytest

import harness
from harness import ok

SYSROOTS = pathlib.Path(os.environ.get("CELLAR_SYSROOTS", "/opt/cellar-sysroots"))
PYTHONS = pathlib.Path(os.environ.get("CELLAR_PYTHONS", "/opt/cellar-pythons"))
OLDEST, NEWEST = "2.34", "2.39"
KERNELS = ["lib/cellar/python/cellar_worker/_native.abi3.so", "lib/cellar/shell/kernel.so",
           "lib/cellar/r/native.so"]

pytestmark = [
    pytest.mark.skipif(harness.is_sanitized(),
                       reason="makes its own build, which has no sanitizers"),
    pytest.mark.time_limit(600),
]


def installed(path):
    if not path.exists():
        pytest.skip(f"{path} is missing: run scripts/conda")
    return path


def python_headers(name):
    """A setting for make."""
    return f"PKG_CONFIG=PKG_CONFIG_PATH={installed(PYTHONS / name)}/lib/pkgconfig pkg-config"


def build(lab, version, settings, *products):
    """Builds these products, or all, against a sysroot, and gives the build's folder."""
    [sysroot] = installed(SYSROOTS / version).glob("*/sysroot")
    # Other libraries' headers are this machine's, but nothing in sys/ or linux/ may be.
    multiarch = lab.run("cc", "-print-multiarch", check=True).stdout.strip()
    headers, machines = lab.root / "include", lab.root / multiarch
    for links, folder in (headers, ""), (machines, multiarch):
        links.mkdir()
        for path in pathlib.Path("/usr/include", folder).iterdir():
            if not (sysroot / "usr/include" / path.name).exists():
                (links / path.name).symlink_to(path)
    (headers / "sys").mkdir()
    (headers / "sys/capability.h").symlink_to("/usr/include/sys/capability.h")  # libcap's
    prefix = lab.root / "build"
    lab.env = {name: value for name, value in lab.env.items()
               if name not in ("MAKEFLAGS", "MFLAGS", "SANITIZE")}
    done = lab.run(
        "make", "--silent", f"--jobs={os.cpu_count()}", "-C", harness.ROOT, f"BUILD={prefix}",
        f"CC=cc --sysroot={sysroot} -B{sysroot}/usr/lib64",
        f"CPPFLAGS=-idirafter {machines} -idirafter {headers}",
        *settings, "WERROR=-Werror=implicit-function-declaration",
        f"LDFLAGS=-L{sysroot}/usr/lib64 -Wl,--allow-shlib-undefined,--trace",
        "KEEPER_LINK=",  # Not static, since this compiler's libgcc_eh.a may need a newer glibc.
        *(prefix / product for product in products))
    assert done.returncode == 0, done.stderr
    assert set(re.findall(r"/\S*/libc\.so\.6", done.stdout)) == {f"{sysroot}/lib64/libc.so.6"}
    return prefix


def assert_loads_on_the_oldest(lab, kernel):
    listing = lab.run("objdump", "--private-headers", "--dynamic-syms", kernel, check=True).stdout
    imports = re.findall(r"GLIBC_2\.(\d+)[.\d]*\)? +(\S+)", listing)
    assert imports and not [name for minor, name in imports if int(minor) > int(OLDEST[2:])]
    # Any other library would have to be carried, and was itself built on the newer glibc.
    assert all(re.match(r"libc\.so|libm\.so|ld-", name)
               for name in re.findall(r"NEEDED +(\S+)", listing))


def check_bundle(lab, prefix):
    bundle = lab.root / "bundle"
    lab.run(sys.executable, "-I", prefix / "lib/cellar/backends/main.py", "bundle", prefix, bundle,
            check=True)
    return lab.run(bundle / "bin/check")


def copy_build(lab):
    for folder in "bin", "lib":
        shutil.copytree(harness.BUILD / folder, lab.root / "prefix" / folder)
    return lab.root / "prefix"


def serve(lab, monkeypatch, prefix):
    monkeypatch.setattr(harness, "SUPERVISOR", prefix / "bin/supervisor")
    return lab.serve(python=installed(PYTHONS / "oldest") / "bin/python")


def assert_works(lab, monkeypatch, prefix):
    client = serve(lab, monkeypatch, prefix).connect()
    python = client.open()
    assert python.opened["isolation"] == "namespaces"
    ok(python.run("host.tool('write_file', path='f', content='42')"))
    assert python.value("int(open('f').read())") == "42"
    assert client.open(kernel="bash").stdout("echo $((6 * 7))") == "42\n"


def test_everything_builds_with_the_oldest_headers(lab, monkeypatch):
    settings = ["CFLAGS=-O0", python_headers("oldest"),
                f"BASH_HEADERS={installed(SYSROOTS / 'bash-5.1')}/include/bash"]
    assert_works(lab, monkeypatch, build(lab, OLDEST, settings))


def test_kernels_that_a_new_system_builds_run_on_the_oldest(lab, monkeypatch):
    prefix = copy_build(lab)
    # Fortified, as Ubuntu builds, since that calls other functions of glibc.
    built = build(lab, NEWEST, ["CFLAGS=-Og -D_FORTIFY_SOURCE=3", python_headers("newest")],
                  *KERNELS)
    for kernel in KERNELS:
        assert_loads_on_the_oldest(lab, built / kernel)
        shutil.copy(built / kernel, prefix / kernel)
    checked = check_bundle(lab, prefix)
    assert checked.returncode == 0, checked.stderr
    assert_works(lab, monkeypatch, prefix)


def test_a_kernel_that_python_3_12_builds_counts_references_to_none(lab, monkeypatch):
    prefix, kernel = copy_build(lab), KERNELS[0]
    shutil.copy(build(lab, NEWEST, ["CFLAGS=-O0", python_headers("3.12")], kernel) / kernel,
                prefix / kernel)
    session = serve(lab, monkeypatch, prefix).open()
    counts = [int(session.value("__import__('sys').getrefcount(None)")) for _ in range(200)]
    assert counts[100] - counts[-1] < 50


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_bundle_says_which_glibc_it_needs(lab, kernel):
    file = (prefix := copy_build(lab)) / kernel
    file.write_bytes(file.read_bytes().replace(b"GLIBC_" + OLDEST.encode(), b"GLIBC_2.99"))
    checked = check_bundle(lab, prefix)
    assert checked.returncode == 1
    assert "need glibc 2.99 or later; use a newer system or image" in checked.stderr
