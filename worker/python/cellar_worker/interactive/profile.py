"""The user's default profile: settings, extensions and start-up files.

Settings are read in the template. The rest runs in each session, since it may start threads, or
depend on the working directory. What IPython writes goes in the session's own home.
"""
from __future__ import annotations

import functools
import glob
import logging
import os
import sys
from typing import Any

from IPython.core import interactiveshell
from IPython.core.application import ENV_CONFIG_DIRS, SYSTEM_CONFIG_DIRS
from IPython.core.profiledir import ProfileDir
from IPython.core.shellapp import InteractiveShellApp
from IPython.paths import get_ipython_dir
from traitlets.config import Config, JSONFileConfigLoader, PyFileConfigLoader

from .. import cells
from .shell import ZMQInteractiveShell

# See supervisor/plan/ipython.c.
_FOLDER = os.environ.pop("CELLAR_IPYTHONDIR", "/nonexistent")
_PROFILE = os.path.join(_FOLDER, "profile_default")
_LOADERS = {".py": PyFileConfigLoader, ".json": JSONFileConfigLoader}

_is_session = False


class _Folders(ProfileDir):  # type: ignore[misc]
    """These are not traits, which would make their folders at once."""

    startup_dir = os.path.join(_PROFILE, "startup")

    @property
    def location(self) -> str:
        """Where IPython may write. A template can write nowhere, and so must not look."""
        return os.path.join(get_ipython_dir(), "profile_default") if _is_session else _PROFILE


class _Log(logging.Logger):
    """IPython only logs a start-up file's failure, where a notebook's user would not see it."""

    def handle(self, record: logging.LogRecord) -> None:
        print(logging.Formatter().format(record), file=sys.stderr)


class IPKernelApp(InteractiveShellApp):  # type: ignore[misc]
    """Settings for kernels are under this name."""

    log = _Log("IPython", logging.WARNING)
    ipython_dir = _FOLDER
    extra_args: list[str] = []


def _make_shell(config: Any) -> Any:
    make = functools.partial(ZMQInteractiveShell.instance, config=config, ipython_dir=_FOLDER,
                             profile_dir=_Folders(), user_module=sys.modules["__main__"],
                             user_ns=cells.namespace)
    names = vars(interactiveshell)
    if not (store_class := names.get("PickleShareDB")):
        return make()
    # These versions make the folder of %store with the shell, and not when it is first used.
    names["PickleShareDB"] = lambda folder: None
    shell = make()
    names["PickleShareDB"] = store_class

    @functools.cache
    def open_store(owner: Any) -> Any:
        return store_class(os.path.join(owner.profile_dir.location, "db"))

    setattr(ZMQInteractiveShell, "db", property(open_store))
    return shell


class Profile:
    def __init__(self) -> None:
        self.files: list[str] = []
        self.warnings = ""
        config = self._read_settings()
        # A history file needs a thread, and a lock that every copy of the kernel would contend for.
        config.HistoryManager.hist_file = ":memory:"
        config.setdefault("IPKernelApp", Config())
        self.shell: Any = _make_shell(config)
        self._application = IPKernelApp(config=config, shell=self.shell)
        self._application.profile_dir = self.shell.profile_dir
        if "StoreMagics" not in config:  # or else loading it may restore variables
            self.shell.extension_manager.load_extension("storemagic")
            self._application.default_extensions.remove("storemagic")

    def rehearse(self) -> None:
        """Touches the memory that enter_session() does, and runs nothing of the user's."""
        set(sys.modules)
        self._application.trait_values(config=True)
        self._application.log.debug("")
        for pattern in "*.py", "*.ipy":
            glob.glob(os.path.join(_Folders.startup_dir, pattern))

    def enter_session(self) -> None:
        global _is_session
        _is_session = True
        shell, application = self.shell, self._application
        shell.starting_dir = os.getcwd()
        shell.home_dir = os.path.expanduser("~")
        shell.history_manager.dir_hist[:] = [type(shell.history_manager.dir_hist[0])(os.getcwd())]
        if jedi := sys.modules.get("jedi.settings"):  # It has looked at the template's home.
            setattr(jedi, "cache_directory", os.path.expanduser("~/.cache/jedi"))
        print(self.warnings, end="", file=sys.stderr)
        application.init_gui_pylab()
        application.init_extensions()
        application.init_code()

    def _read_settings(self) -> Any:
        config = Config()
        for name in "ipython_config", "ipython_kernel_config":
            for folder in *reversed([*ENV_CONFIG_DIRS, *SYSTEM_CONFIG_DIRS]), _PROFILE:
                for suffix, loader in _LOADERS.items():
                    if not os.path.isfile(path := os.path.join(folder, name + suffix)):
                        continue
                    self.files.append(path)
                    try:
                        config.merge(loader(path).load_config())
                    except Exception as error:
                        self.warnings += f"cellar: {path} is left out: {error!r}\n"
        return config
