"""A Slurm job for each session, in Cellar's own sandbox on the node. Each command is a job step."""

import os
from collections.abc import Sequence

from .base import Backend, Failure, Settings, cache_folder, run
from .creation import Creation
from .remote import DELETE, REMOVE, RemoteBackend, script

# srun would otherwise hand the node the whole environment, with any credentials in it.
EXPORTED = ("PATH", "HOME", "LANG", "LD_LIBRARY_PATH")
INODE = 'stat -L -c %i -- "$1" 2>/dev/null || :'


class Slurm(RemoteBackend):
    is_boundary = False

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        # The same paths as here, so that with a shared home there is nothing to upload.
        self.bundles = str(cache_folder("bundles"))
        self.folder = str(cache_folder("sandboxes") / settings.instance)
        self.job = settings.sandbox_id
        self.selection = [f"--name={settings.instance}", f"--user={os.getuid()}"]

    def remote_command(self, argv: Sequence[str]) -> list[str]:
        exported = ",".join(name for name in EXPORTED if name in os.environ) or "NONE"
        return [
            "srun", f"--jobid={self.job}", "--overlap", "--nodes=1", "--ntasks=1", "--relative=0",
            "--mpi=none", "--quiet", "--chdir=/", f"--export={exported}", "/usr/bin/env", *argv,
        ]

    def _find_job(self) -> str:
        return run(["squeue", "--noheader", "--format=%i", "--states=running", *self.selection])

    def create(self, creation: Creation) -> str:
        settings = self.settings
        self._find_job()  # A controller that cannot be reached has nothing to destroy.
        salloc = ["salloc", "--no-shell", *settings.get_list("arguments"),
                  f"--job-name={settings.instance}"]
        creation.request(lambda: run(salloc))
        self.job = self._find_job()
        if not self.job:
            raise Failure("the job ended as soon as it had started")
        workspace = settings.workspace
        if workspace and self.run_script(INODE, workspace) != str(os.stat(workspace).st_ino):
            settings.refuse_host_workspace("the node does not share that folder")
        self.install()
        return self.job

    def destroy(self) -> None:
        self.job = self._find_job()
        if self.job:
            # For a node that shares no files with us. The job must go whether or not this works.
            self.attempt_remote(script(REMOVE, self.folder))
        run(["scancel", *self.selection])
        run(script(DELETE, self.folder))


def choose(settings: Settings) -> Backend:
    return Slurm(settings)
