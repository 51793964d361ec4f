"""What make installs and packages works for an ordinary user, with no checkout left."""
import configparser
import fcntl
import os
import pathlib
import pwd
import shlex
import shutil
import subprocess
import tarfile

import pytest

from harness import PATIENCE, ROOT, is_sanitized

pytestmark = [
    pytest.mark.skipif(is_sanitized(), reason="makes its own build, which has no sanitizers"),
    pytest.mark.time_limit(300),
]

IS_ROOT = os.geteuid() == 0
USER = pwd.getpwnam("nobody") if IS_ROOT else pwd.getpwuid(os.geteuid())
AS_USER = {"user": USER.pw_uid, "group": USER.pw_gid, "extra_groups": []} if IS_ROOT else {}
AWKWARD_PREFIX = "my präfix & 100%"


def needs(*programs):
    missing = [name for name in programs if not shutil.which(name)]
    return pytest.mark.skipif(bool(missing), reason=f"not installed: {', '.join(missing)}")


def attempt(*argv, cwd=None):
    """Runs a tool without the settings of the make or git that may be running these tests."""
    env = {"PATH": "/usr/bin:/bin:" + os.environ["PATH"], "LC_ALL": "C.UTF-8"}
    return subprocess.run(list(map(str, argv)), cwd=cwd, env=env, text=True, umask=0o077,
                          stdin=subprocess.DEVNULL, capture_output=True)


def output_of(done):
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def tool(*argv, cwd=None):
    return output_of(attempt(*argv, cwd=cwd))


def make(checkout, *words):
    tool("make", "--silent", f"--jobs={os.cpu_count()}", "CFLAGS=-O0", "APPARMOR=no", *words,
         cwd=checkout)


def files_under(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def clone_and_build(folder):
    """By way of a new repository, so that changes not yet committed are tested too."""
    origin, clone = folder / "origin", folder / "clone"
    shutil.copytree(ROOT, origin, symlinks=True, ignore=shutil.ignore_patterns(".git", "build"))
    tool("git", "init", cwd=origin)
    tool("git", "add", ".", cwd=origin)
    tool("git", "-c", "user.name=test", "-c", "user.email=", "commit", "-m", "All", cwd=origin)
    tool("git", "clone", origin.as_uri(), clone)
    make(clone)
    return clone


@pytest.fixture
def checkout(lab, tmp_path_factory):
    """A copy of one build that all tests share. The place where that was made is gone."""
    if not shutil.which("git"):
        pytest.skip("not installed: git")
    shared = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        shared = shared.parent
    with open(shared / "built.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (shared / "built").exists():
            clone_and_build(tmp_path_factory.mktemp("packaging")).rename(shared / "built")
    return shutil.copytree(shared / "built", lab.root / "checkout", symlinks=True)


@pytest.fixture
def user_lab(lab):
    """A lab that belongs to the ordinary user. What is installed in it later does not."""
    for path in [lab.root, *lab.root.iterdir()]:
        os.lchown(path, USER.pw_uid, -1)
    lab.env["PATH"] = "/usr/bin:/bin"
    return lab


@pytest.fixture
def prefix(user_lab, checkout):
    path = user_lab.root / AWKWARD_PREFIX
    make(checkout, "install", f"PREFIX={path}")
    shutil.rmtree(checkout)
    return path


def check_runs_cells(lab, prefix):
    cell = "print('hi'); open('made', 'w').close(); 6 * 7"
    assert output_of(lab.run(prefix / "bin/cellar", "exec", cell, **AS_USER)) == "hi\n42\n"
    assert (lab.workspace / "made").stat().st_uid == USER.pw_uid != 0

    [site] = prefix.glob("lib/python3*/*-packages")
    program = ("import site, sys; site.addsitedir(sys.argv[1]); import cellar; "
               "print(cellar.Session().run('6 * 7').result)")
    assert output_of(lab.run("python3", "-c", program, site, **AS_USER)) == "42\n"


def test_an_installed_clone_runs_cells(user_lab, prefix):
    check_runs_cells(user_lab, prefix)
    assert list(prefix.glob("lib/cellar/python/cellar_worker/__pycache__/cells.*.pyc"))
    for path in prefix.rglob("*"):
        assert path.stat().st_mode & 0o7777 in (0o644, 0o755), path


def test_destdir_is_only_a_stage_and_uninstall_undoes_install(lab, checkout):
    stage = lab.root / "the stage"
    where = [f"DESTDIR={stage}", "PREFIX=/opt/c"]
    make(checkout, "install", *where)
    installed = files_under(stage / "opt/c")
    assert {"bin/cellar", "share/man/man1/supervisor.1", "share/doc/cellar/docs/runbook.md",
            "share/systemd/user/cellar.socket", "lib/systemd/system/cellar@.service"} <= installed
    profile = (stage / "opt/c/share/cellar/apparmor-profile").read_text()
    assert '"/opt/c/bin/supervisor"' in profile
    assert not [name for name in installed
                if bytes(stage) in (stage / "opt/c" / name).read_bytes()]

    (stage / "opt/c/bin/other").touch()
    make(checkout, "clean")
    make(checkout, "uninstall", *where)
    assert files_under(stage) == {"opt/c/bin/other"}
    assert not list(stage.rglob("cellar*"))

    refused = attempt("make", "uninstall", f"DESTDIR={stage}", "PREFIX=opt/c", cwd=checkout)
    assert refused.returncode != 0 and "PREFIX must be an absolute path" in refused.stderr


def test_the_source_archive_has_every_file(checkout):
    make(checkout, "dist")
    version = tool(checkout / "build/bin/supervisor", "--version").split()[-1]
    tracked = tool("git", "ls-files", "-z", cwd=checkout).split("\0")[:-1]
    with tarfile.open(checkout / f"build/cellar-{version}.tar.gz") as archive:
        packed = {member.name for member in archive if not member.isdir()}
    assert packed == {f"cellar-{version}/{name}" for name in tracked}


@needs("dpkg-deb", "dpkg-shlibdeps")
def test_the_debian_package_runs_cells(user_lab, checkout):
    make(checkout, "deb")
    [package] = checkout.glob("build/*.deb")
    depends = tool("dpkg-deb", "--field", package, "Depends")
    assert all(name in depends for name in ("libc6", "libcjson1", "libev4", "python3"))
    assert {line.split()[1] for line in tool("dpkg-deb", "--contents", package).splitlines()} == {
        "root/root"}

    root = user_lab.root / "root"
    tool("dpkg-deb", "--raw-extract", package, root)
    shutil.rmtree(checkout)
    tool("md5sum", "--check", "DEBIAN/md5sums", cwd=root)
    assert (root / "usr/lib/systemd/user/cellar.service").exists()
    assert '"/usr/bin/supervisor"' in (root / "usr/share/cellar/apparmor-profile").read_text()
    check_runs_cells(user_lab, root / "usr")


class Units:
    """The installed units of one kind, read as systemd would read them for the lab's user."""

    def __init__(self, lab, prefix, kind):
        self._folder = prefix / ("share/systemd/user" if kind == "user" else "lib/systemd/system")
        self._at = "" if kind == "user" else "@"
        self._specifiers = {
            "%t": lab.env["XDG_RUNTIME_DIR"], "%S": str(lab.root), "%i": USER.pw_name, "%%": "%"}

    def section(self, name, suffix):
        text = (self._folder / f"{name}{self._at}.{suffix}").read_text()
        for specifier, value in self._specifiers.items():
            text = text.replace(specifier, value)
        parser = configparser.ConfigParser(interpolation=None)
        parser.read_string(text)
        return parser[suffix.title()]

    def instances(self):
        return [str(path).replace("@.", "@daemon.") for path in self._folder.iterdir()]


@needs("systemd-analyze")
@pytest.mark.parametrize("kind", ["user", "system"])
def test_systemd_finds_no_fault_in_the_units(user_lab, prefix, kind):
    instances = Units(user_lab, prefix, kind).instances()
    assert len(instances) == 3
    done = user_lab.run("systemd-analyze", f"--{kind}", "--man=no", "verify", *instances, **AS_USER)
    assert done.returncode == 0, done.stderr
    # It passes a unit with an unknown key, and it also reports on the machine's own units.
    assert "cellar" not in done.stderr


@needs("systemd-socket-activate")
@pytest.mark.parametrize("kind", ["user", "system"])
def test_the_units_agree_with_the_programs(user_lab, prefix, kind):
    lab, units = user_lab, Units(user_lab, prefix, kind)
    service = units.section("cellar", "service")
    sockets = [units.section(name, "socket") for name in ("cellar", "cellar-admin")]
    paths = [unit["ListenStream"] for unit in sockets]
    assert [unit["SocketMode"] for unit in sockets] == ["0600", "0600"]
    supervisor = lab.spawn(
        "systemd-socket-activate", *(f"--listen={path}" for path in paths),
        "--fdname=" + ":".join(unit["FileDescriptorName"] for unit in sockets),
        "--setenv=XDG_RUNTIME_DIR", "--setenv=XDG_STATE_HOME",
        *shlex.split(service["ExecStart"]), stderr=subprocess.PIPE, text=True, **AS_USER)
    for path in paths:
        assert f"Listening on {path}" in supervisor.stderr.readline()

    def cellar(*words):
        where = [] if kind == "user" else ["--socket", paths[0]]
        return output_of(lab.run(prefix / "bin/cellar", *where, *words, **AS_USER))

    assert cellar("exec", "-s", "kept", "x = 42") == ""
    output_of(lab.run(*shlex.split(service["ExecReload"]), **AS_USER))
    assert cellar("exec", "-s", "kept", "x") == "42\n"
    cellar("shutdown")
    assert supervisor.wait(PATIENCE) == 0
    assert all(pathlib.Path(path).is_socket() for path in paths)
