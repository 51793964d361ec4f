"""Real engines for backends to run on: each in a scratch folder, on loopback, as an ordinary user.

scripts/engines installs them. One that cannot start raises Unavailable, saying what failed.
"""
import contextlib
import os
import pathlib
import pwd
import re
import shutil
import socket
import subprocess
import tempfile

import harness
import processes

SEARCH_PATH = "/usr/bin:/bin:/usr/sbin:/usr/local/bin:/opt/cellar-apptainer/bin"
DOCKER = "/opt/cellar-docker/bin/docker"
TEST_USER = "cellar-test"


class Unavailable(Exception):
    pass


def program(name):
    if not (path := shutil.which(name, path=f"{SEARCH_PATH}:{os.environ['PATH']}")):
        raise Unavailable(f"{name} is not installed; see scripts/engines")
    return path


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def names_in(folder):
    return os.listdir(folder) if folder.is_dir() else []


class Engine:
    """What test_backends.BackendTests needs to know of an engine."""

    section = ""  # the keys under [backend.NAME]
    is_boundary = False
    sees_host = True
    has_sync = False
    has_snapshots = False
    needs_ordinary_user = False

    def __init__(self):
        self.root = pathlib.Path(tempfile.mkdtemp(prefix="cellar-")).resolve()
        self.cleanups = contextlib.ExitStack()
        self.cleanups.callback(shutil.rmtree, self.root, ignore_errors=True)
        self.env = {}  # added to the supervisor's
        self.identity = {}  # for Popen
        self.user = pwd.getpwuid(os.geteuid())
        self.prefix = harness.BUILD

    def __enter__(self):
        with self.cleanups:
            if self.needs_ordinary_user:
                self._become_ordinary()
            self.start()
            self.cleanups = self.cleanups.pop_all()
        return self

    def __exit__(self, *exception):
        self.cleanups.close()

    def start(self):
        pass

    def leftovers(self):
        """The sandboxes that exist."""
        return []

    def _become_ordinary(self):
        if os.geteuid() == 0:
            try:
                self.user = pwd.getpwnam(TEST_USER)
            except KeyError:
                raise Unavailable(f"there is no user {TEST_USER}; see scripts/engines") from None
            self.identity = {"user": self.user.pw_uid, "group": self.user.pw_gid,
                             "extra_groups": []}
            # The checkout may be where that user cannot look.
            self.prefix = self.root / "prefix"
            for folder in ("bin", "lib"):
                shutil.copytree(harness.BUILD / folder, self.prefix / folder)
        for name in ("HOME", "XDG_RUNTIME_DIR", "XDG_CACHE_HOME", "XDG_CONFIG_HOME",
                     "XDG_DATA_HOME", "TMPDIR"):
            self.env[name] = str(self.root / name.lower().removeprefix("xdg_"))
            os.mkdir(self.env[name], 0o700)
        self.env["PATH"] = SEARCH_PATH
        self.give(self.root)

    @contextlib.contextmanager
    def as_user(self):
        """For connecting to a supervisor, which serves only its own user."""
        before = os.geteuid()
        os.seteuid(self.user.pw_uid)
        try:
            yield
        finally:
            os.seteuid(before)

    def give(self, top):
        if self.identity:
            for path in [top, *top.rglob("*")]:
                os.lchown(path, self.user.pw_uid, self.user.pw_gid)

    def write(self, name, text, mode=0o600):
        (self.root / name).write_text(text)
        (self.root / name).chmod(mode)
        self.give(self.root / name)
        return self.root / name

    def _options(self):
        return {"env": self.env, "cwd": self.root, "stdin": subprocess.DEVNULL, **self.identity}

    def attempt(self, *argv):
        return subprocess.run(list(map(str, argv)), capture_output=True, text=True,
                              timeout=harness.PATIENCE, **self._options())

    def run(self, *argv):
        done = self.attempt(*argv)
        if done.returncode != 0:
            raise Unavailable(f"{' '.join(done.args)}: {done.stderr.strip()}")
        return done.stdout

    def daemon(self, *argv, ready):
        log = self.write(f"{os.path.basename(argv[0])}.log", "")
        with log.open("w") as output:
            process = subprocess.Popen(list(map(str, argv)), stdout=output, stderr=output,
                                       **self._options())
        self.cleanups.callback(process.wait)
        self.cleanups.callback(process.kill)
        harness.wait_until(lambda: process.poll() is not None or ready(), f"{argv[0]} is ready")
        if process.poll() is not None:
            raise Unavailable(f"{argv[0]} ended: {log.read_text()[-1000:]}")

    def image_folder(self, name, programs=()):
        """A root file system with these programs and their libraries, or one for this /usr."""
        top = self.root / name
        for folder in ("usr/bin", "usr/lib", "usr/lib64", "etc", "tmp", "var/tmp", "opt", "root",
                       "dev", "proc", "sys"):
            (top / folder).mkdir(parents=True)
        for link in ("bin", "lib", "lib64"):
            (top / link).symlink_to(f"usr/{link}")
        (top / "etc/passwd").write_text("root:x:0:0::/root:/bin/sh\n")
        (top / "etc/group").write_text("root:x:0:\n")
        for path in map(program, programs):
            for file in [path, *re.findall(r"(/\S+) \(0x", self.attempt("ldd", path).stdout)]:
                (top / file[1:]).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(file, top / file[1:])
        self.give(top)
        return top


class Command(Engine):
    """The example in the manual."""

    def start(self):
        page = (harness.ROOT / "docs/backend-helpers.md").read_text()
        helper = self.write("helper", re.search(r"```sh\n(.*?)```", page, re.S)[1], 0o700)
        self.section = f"type = command\ncommand = {helper}"
        self.env["TMPDIR"] = str(self.root)

    def leftovers(self):
        return list(self.root.glob("cellar-*"))


class Real(Engine):
    has_sync = needs_ordinary_user = True

    def leftovers(self):
        return names_in(self.root / "cache_home/cellar/sandboxes")


class Ssh(Real):
    sees_host = False

    def start(self):
        root, port = self.root, free_port()
        for key in ("host_key", "user_key"):
            self.run(program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", root / key)
        self.run("mkdir", "far")
        self.write("known_hosts", f"[127.0.0.1]:{port} {(root / 'host_key.pub').read_text()}")
        self.config = self.write("ssh_config", f"""
            Host stranger
                UserKnownHostsFile /dev/null
            Host far stranger
                HostName 127.0.0.1
                Port {port}
                IdentityFile {root}/user_key
                UserKnownHostsFile {root}/known_hosts
                GlobalKnownHostsFile /dev/null
            """)
        settings = self.write("sshd_config", f"""
            ListenAddress 127.0.0.1:{port}
            HostKey {root}/host_key
            AuthorizedKeysFile {root}/user_key.pub
            AuthenticationMethods publickey
            StrictModes no
            PidFile none
            SetEnv HOME={root}/far
            ForceCommand cd && eval "$SSH_ORIGINAL_COMMAND"
            """)
        self.log = root / "sshd.log"
        self.daemon(program("sshd"), "-D", "-e", "-f", settings,
                    ready=lambda: "listening" in self.log.read_text())
        self.cleanups.callback(self.hang_up)
        self.one_command = ["ssh", "-F", self.config, "far", "true"]
        self.run(*self.one_command)
        self.section = f"type = ssh\nhost = far\nssh_config = {self.config}"

    def hang_up(self):
        for control in (self.root / "runtime_dir").glob("cellar-ssh-*"):
            self.attempt("ssh", "-F", self.config, "-S", control, "-O", "exit", "far")

    def leftovers(self):
        return names_in(self.root / "far/.cache/cellar/sandboxes")


class Podman(Real):
    """Its image is nearly empty, and borrows this machine's /usr."""

    is_boundary = has_snapshots = True
    arguments = ["--pull=never", "--volume=/usr:/usr:ro"]

    def start(self):
        self.podman = self.write("podman", f"""#!/bin/sh
            exec {program("podman")} --storage-driver vfs --cgroup-manager=cgroupfs \\
                --events-backend=file --runtime runc "$@"
            """, 0o700)
        self.cleanups.callback(self._stop)
        image = self.import_image(self.image_folder("borrower"))
        self.run(self.podman, "run", "--rm", "--network=none", *self.arguments, image, "true")
        self.section = self.section_for(image) + "\narguments = " + ", ".join(self.arguments)

    def section_for(self, image):
        return f"type = docker\ncommand = {self.podman}\nimage = {image}"

    def import_image(self, folder):
        self.run("tar", "--owner=0", "--group=0", "-cf", f"{folder}.tar", "-C", folder, ".")
        self.run(self.podman, "import", f"{folder}.tar", f"localhost/{folder.name}")
        return f"localhost/{folder.name}"

    def _stop(self):
        self.attempt(self.podman, "rm", "--all", "--force", "--time=0")
        self.attempt(self.podman, "rmi", "--all", "--force")
        # Rootless Podman leaves a process that holds its user namespace.
        for file in (self.root / "runtime_dir").rglob("pause.pid"):
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(file.read_text()), 9)

    def images(self, name):
        listing = self.run(self.podman, "images", "--format={{.Repository}}:{{.Tag}}")
        return [image for image in listing.split() if name in image]

    def leftovers(self):
        return self.run(self.podman, "ps", "--all", "--quiet").split()


class Docker(Podman):
    """Docker's own client. Its engine is Podman's service for Docker's API, on a socket here."""

    def start(self):
        self.docker = DOCKER if os.path.exists(DOCKER) else program("docker")
        super().start()
        self.env["DOCKER_CONFIG"] = str(self.root / "docker")
        self.run("mkdir", "docker")
        self.write("docker/config.json", "{}")
        # For each `exec`, the service leaves a monitor that would otherwise stay for five minutes.
        settings = self.write("service.conf", "[engine]\nexit_command_delay = 5\n")
        self.env["CONTAINERS_CONF"] = str(settings)
        self.address = f"unix://{self.root}/engine.sock"
        self.serve(self.address)
        self.run(self.docker, "context", "create", "near", "--docker", f"host={self.address}")
        self.run(self.docker, "context", "use", "near")

    def _stop(self):
        self.attempt(self.podman, "rm", "--all", "--force", "--time=0")
        harness.wait_until(lambda: not self._has_monitors(), "the service's monitors have ended")
        super()._stop()

    def _has_monitors(self):
        commands = (" ".join(processes.arguments(path.name))
                    for path in processes.PROC.glob("[0-9]*"))
        return any("--exit-delay" in words and f"{self.root}/" in words for words in commands)

    def serve(self, address):
        probe = [self.docker, "--host", address, "version"]
        self.daemon(self.podman, "system", "service", "--time=0", address,
                    ready=lambda: self.attempt(*probe).returncode == 0)

    def section_for(self, image):
        return f"type = docker\ncommand = {self.docker}\nimage = {image}"


class Apptainer(Real):
    is_boundary = True

    def start(self):
        apptainer, image = program("apptainer"), self.image_folder("image")
        self.run(apptainer, "exec", "--containall", "--bind=/usr:/usr:ro", image, "true")
        self.section = (f"type = singularity\ncommand = {apptainer}\nimage = {image}\n"
                        "arguments = --bind=/usr:/usr:ro")


class Slurm(Real):
    """One node. None of its plugins uses cgroups, and its user could not change them."""

    section = "type = slurm\narguments = --time=5, --oversubscribe"

    def start(self):
        root, host = self.root, socket.gethostname().partition(".")[0]
        self.run("mkdir", "state", "spool", "cgroup")
        self.write("munge.key", os.urandom(64).hex())
        self.daemon(program("munged"), "--foreground", "--force", f"--key-file={root}/munge.key",
                    f"--socket={root}/munge", f"--pid-file={root}/munge.pid",
                    f"--seed-file={root}/munge.seed", ready=(root / "munge").exists)
        self.write("cgroup.conf", f"CgroupPlugin=cgroup/v1\nCgroupMountpoint={root}/cgroup\n")
        self.env["SLURM_CONF"] = str(self.write("slurm.conf", f"""
            ClusterName=test
            SlurmctldHost={host}(127.0.0.1)
            SlurmctldPort={free_port()}
            SlurmdPort={free_port()}
            CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
            SlurmUser={self.user.pw_name}
            SlurmdUser={self.user.pw_name}
            AuthInfo=socket={root}/munge
            StateSaveLocation={root}/state
            SlurmdSpoolDir={root}/spool
            SlurmctldPidFile={root}/slurmctld.pid
            SlurmdPidFile={root}/slurmd.pid
            ProctrackType=proctrack/linuxproc
            TaskPlugin=task/none
            JobAcctGatherType=jobacct_gather/none
            MailProg=/bin/true
            ReturnToService=2
            SlurmdParameters=config_overrides
            SelectType=select/cons_tres
            SelectTypeParameters=CR_CPU
            NodeName={host} NodeAddr=127.0.0.1 CPUs=8
            PartitionName=all Nodes=ALL Default=YES
            """))
        self.daemon(program("slurmctld"), "-D",
                    ready=lambda: "Running as primary" in (root / "slurmctld.log").read_text())
        self.daemon(program("slurmd"), "-D",
                    ready=lambda: "idle\n" in self.attempt("sinfo", "-h", "-o%T").stdout)
        self.cleanups.callback(self._stop_steps)
        self.run("srun", "true")

    def _stop_steps(self):
        """A step that is still ending would try for ever to tell daemons that have gone."""
        for path in (self.root / "spool").iterdir():
            if path.is_socket():
                processes.stop_listener(path, 1)

    def leftovers(self):
        return self.run("squeue", "--noheader", "--format=%i").split() + super().leftovers()
