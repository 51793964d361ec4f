"""Copies files and folders into and out of a session, as `cellar put` and `cellar get` do."""
import binascii
import contextlib
import os
import posixpath
import stat
from collections.abc import Iterator

from ._errors import Error
from ._exchange import Plan
from ._opening import Path
from ._operations import CHUNK_BYTES, SessionBase, list_dir, make_dir, tool

_MAX_LISTED = 1_000_000

# The errors that concern one file, and do not stop the others.
_SKIPPED = ("tool_failed", "secret_path", "forbidden", "no_grant", "denied", "limit")

# A path below the top folder, as its names; its type, as list_dir gives it; if it is executable.
_Item = tuple[tuple[str, ...], str, bool]


class _Tree:
    """What is to be copied, with each folder before its contents, and what could not be."""

    def __init__(self) -> None:
        self.items: list[_Item] = [((), "directory", False)]
        self._faults: dict[tuple[str, ...], object] = {}

    def add(self, folder: tuple[str, ...], name: str, type: str, is_executable: bool,
            is_utf8: bool) -> None:
        if len(self.items) > _MAX_LISTED:
            raise ValueError(f"a folder to be copied may have {_MAX_LISTED} files and folders")
        names = (*folder, name)
        if not is_utf8:
            self._skip(names, "its name is not UTF-8")
        elif name in ("", ".", "..") or "/" in name or "\0" in name:
            self._skip(names, "no file can have that name")
        elif type not in ("file", "directory"):
            self._skip(names, "it is a symbolic link or a special file")
        else:
            self.items.append((names, type, is_executable))

    def _skip(self, names: tuple[str, ...], cause: object) -> None:
        self._faults.setdefault(names, cause)

    def listed(self) -> list[_Item]:
        """Without the folders that could not be listed."""
        return [item for item in self.items if item[1] == "file" or item[0] not in self._faults]

    @contextlib.contextmanager
    def attempt(self, names: tuple[str, ...]) -> Iterator[None]:
        try:
            yield
        except (OSError, Error) as error:
            if not names or (isinstance(error, Error) and error.code not in _SKIPPED):
                raise
            self._skip(names, error.message if isinstance(error, Error) else error.strerror)

    def check(self) -> None:
        if self._faults:
            raise Error("tool_failed", "all is copied except:" + "".join(
                f"\n{'/'.join(names)!r}: {cause}" for names, cause in self._faults.items()))


@contextlib.contextmanager
def _opened(path: Path, flags: int, mode: int = 0o666, folder: int | None = None) -> Iterator[int]:
    fd = os.open(path, flags, mode, dir_fd=folder)
    try:
        yield fd
    finally:
        os.close(fd)


@contextlib.contextmanager
def _beneath(top: int, names: tuple[str, ...]) -> Iterator[int]:
    """Opens a folder through no link, since cells may have planted one."""
    folder = os.dup(top)
    try:
        for name in names:
            inner = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
            os.close(folder)
            folder = inner
        yield folder
    finally:
        os.close(folder)


def _send(session: SessionBase, fd: int, path: str, immediate: bool) -> Plan[None]:
    arguments = {"path": path, "encoding": "base64", "append": False,
                 "executable": bool(os.fstat(fd).st_mode & stat.S_IXUSR)}
    while (chunk := os.read(fd, CHUNK_BYTES)) or not arguments["append"]:
        content = binascii.b2a_base64(chunk, newline=False).decode()
        yield from tool(session, "write_file", {**arguments, "content": content},
                        immediate=immediate)
        arguments["append"] = True


def _list_own(tree: _Tree, top: int, names: tuple[str, ...]) -> None:
    with _beneath(top, names) as folder:
        for name in sorted(os.listdir(folder)):
            mode = os.lstat(name, dir_fd=folder).st_mode
            type = "file" if stat.S_ISREG(mode) else "directory" if stat.S_ISDIR(mode) else "other"
            tree.add(names, name, type, False, name.encode(errors="replace").decode() == name)


def put(self: SessionBase, source: Path, path: Path, *, immediate: bool = False) -> Plan[None]:
    """Copies a file or a folder of this machine to `path` in the session.

    Links, special files and secrets in a folder are not copied. An Error at the end names each.
    """
    tree = _Tree()
    with _opened(source, os.O_RDONLY) as top:
        if not stat.S_ISDIR(os.fstat(top).st_mode):
            return (yield from _send(self, top, os.fspath(path), immediate))
        # All is listed first, so that a copy into the folder itself comes to an end.
        for names, type, _ in tree.items:
            if type == "directory":
                with tree.attempt(names):
                    _list_own(tree, top, names)
        for names, type, _ in tree.listed():
            target = posixpath.join(path, *names)
            with tree.attempt(names):
                if type == "directory":
                    yield from make_dir(self, target, immediate=immediate)
                    continue
                with _beneath(top, names[:-1]) as folder, _opened(
                        names[-1], os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, 0, folder) as fd:
                    yield from _send(self, fd, target, immediate)
    tree.check()


def _read_into(session: SessionBase, path: str, fd: int, immediate: bool) -> Plan[None]:
    size = None
    with open(fd, "wb", closefd=False) as file:
        while size is None or file.tell() < size:
            part = yield from tool(session, "read_file", {
                "path": path, "encoding": "base64", "offset": file.tell(), "length": CHUNK_BYTES},
                immediate=immediate)
            if size not in (None, part["size"]) or (part["size"] and not part["content"]):
                raise Error("tool_failed", f"{path} changed while it was being read")
            size = part["size"]
            file.write(binascii.a2b_base64(part["content"]))


def _fetch(session: SessionBase, path: str, folder: int, name: str, is_executable: bool,
           immediate: bool) -> Plan[None]:
    """The file appears whole or not at all. A link in its place is replaced."""
    draft = f".cellar-{os.urandom(4).hex()}"
    with _opened(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o777 if is_executable else 0o666,
                 folder) as fd:
        try:
            with contextlib.suppress(FileNotFoundError):
                if stat.S_ISREG(old := os.lstat(name, dir_fd=folder).st_mode):
                    os.fchmod(fd, old & 0o666 | ((old & 0o444) >> 2 if is_executable else 0))
            yield from _read_into(session, path, fd, immediate)
            os.rename(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
        except BaseException:
            os.unlink(draft, dir_fd=folder)
            raise


def _list_theirs(session: SessionBase, tree: _Tree, path: Path, immediate: bool) -> Plan[None]:
    for names, type, _ in tree.items:
        if type == "directory":
            with tree.attempt(names):
                folder = posixpath.join(path, *names)
                for entry in (yield from list_dir(session, folder, immediate=immediate)):
                    tree.add(names, entry["name"], entry["type"], entry.get("executable", False),
                             not entry.get("name_altered"))


def get(self: SessionBase, path: Path, destination: Path, *, immediate: bool = False) -> Plan[None]:
    """Copies a file or a folder of the session to `destination`, and writes nowhere else.

    Links, special files and secrets in a folder are not copied. An Error at the end names each.
    """
    try:
        yield from tool(self, "read_file", {"path": os.fspath(path), "length": 0},
                        immediate=immediate)
    except Error as error:
        if error.errno != "EISDIR":
            raise
    else:
        if os.path.exists(destination) and not os.path.isfile(destination):
            raise FileExistsError(f"{os.fspath(destination)} is not a regular file, so a file "
                                  "cannot replace it; give the path that the copy is to have")
        parent, name = os.path.split(os.path.realpath(destination))
        is_executable = os.path.isfile(destination) and os.access(destination, os.X_OK)
        with _opened(parent, os.O_PATH | os.O_DIRECTORY) as folder:
            return (yield from _fetch(self, os.fspath(path), folder, name, is_executable,
                                      immediate))
    tree = _Tree()
    yield from _list_theirs(self, tree, path, immediate)
    os.makedirs(destination, exist_ok=True)
    with _opened(destination, os.O_PATH | os.O_DIRECTORY) as top:
        for names, type, is_executable in tree.listed()[1:]:
            with tree.attempt(names), _beneath(top, names[:-1]) as folder:
                if type == "file":
                    yield from _fetch(self, posixpath.join(path, *names), folder, names[-1],
                                      is_executable, immediate)
                    continue
                with contextlib.suppress(FileExistsError):
                    os.mkdir(names[-1], dir_fd=folder)
                # Fails if what was there is no folder.
                with _beneath(folder, names[-1:]):
                    pass
    tree.check()
