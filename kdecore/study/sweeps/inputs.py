"""What a trial reads from outside its code: files, folders and environment variables.

Python announces each file that is opened to an audit hook. It does not announce a look for a
file or at `os.environ`, so those are wrapped while a trial runs.
"""

import os
import stat
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache, lru_cache, wraps
from hashlib import file_digest, sha256
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple

from kdecore.study.sweeps.origins import are_present, installation, is_installed

_SETTLED_NS = 2 * 10**9
"""Some file systems' clocks are this coarse, so a newer file may change and keep its time."""
_SYSTEM = ("/proc/", "/sys/", os.devnull, "/dev/urandom", "/dev/tty")
_HOUSEKEEPERS = (
    *("importlib._bootstrap", "_frozen_importlib", "importlib.metadata", "linecache", "numba."),
    *("threadpoolctl", "platform", "ctypes.util", "joblib.externals.loky.backend.context"),
)
"""What these read on a trial's behalf is code, or facts about the machine."""
_ASKS_FOR_KIND = {"exists", "isfile", "isdir", "is_file", "is_dir", "resolve", "samefile"}
_UNSEEN = {
    **dict.fromkeys(
        ("subprocess.Popen", "os.system", "os.posix_spawn", "os.spawn", "os.fork"),
        "starts another program",
    ),
    "socket.connect": "opens a network connection",
    "builtins.input": "asks for input",
    "os.chdir": "changes the working folder",
}
_EVENTS = {"open", "os.listdir", "os.scandir", "os.mkdir", "sqlite3.connect", "exec", *_UNSEEN}
_EVENTS |= {"pickle.find_class"}
_stat = os.stat


class Input(NamedTuple):
    """A question that a trial asked, such as the "contents" of a file, and the answer."""

    question: str
    name: str
    answer: str


def contents(path: str) -> str:
    """A hash of a file's bytes. Anything but a regular file is not opened."""
    if (found := kind(path)) != "file":
        return found
    try:
        status = _stat(path)
        stamp = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        is_settled = time.time_ns() - max(stamp[2:]) > _SETTLED_NS
        return (_hashed if is_settled else _hashed.__wrapped__)(path, stamp)
    except OSError as error:
        return type(error).__name__


@lru_cache(maxsize=4096)
def _hashed(path: str, _stamp: tuple[int, ...]) -> str:
    with Path(path).open("rb") as file:
        return file_digest(file, "sha256").hexdigest()


def kind(path: str) -> str:
    try:
        mode = _stat(path).st_mode
    except (OSError, ValueError):
        return "absent"
    return {stat.S_IFREG: "file", stat.S_IFDIR: "folder"}.get(stat.S_IFMT(mode), "stream")


def _status(path: str) -> str:
    if (found := kind(path)) != "file":
        return found
    status = _stat(path)
    return f"{status.st_size} {status.st_mtime_ns}"


def _listing(path: str) -> str:
    try:
        return _hash(sorted({entry.name for entry in Path(path).iterdir()} - {"__pycache__"}))
    except OSError as error:
        return type(error).__name__


def _hash(value: Any) -> str:
    return sha256(repr(value).encode()).hexdigest()


_ANSWERS = {
    "contents": contents,
    "kind": kind,
    "status": _status,
    "listing": _listing,
    "variable": lambda name: _hash(os.environ.get(name)),  # Its value may be a secret.
    "packages": lambda packages: "present" if are_present(packages) else "changed",
}


def are_unchanged(inputs: Iterable[Input]) -> bool:
    """Whether each question has the same answer here and now."""
    return all(_ANSWERS[question](name) == answer for question, name, answer in inputs)


class Watch:
    """The inputs of this thread, and of those that it starts. A "doubt" is one with no answer."""

    def __init__(self) -> None:
        self.inputs: set[Input] = set()
        self._asked: set[tuple[str, str]] = set()
        self._made: set[Path] = set()
        self._bystanders = set(threading.enumerate()) - {threading.current_thread()}

    def see(self, event: str, args: Any) -> None:
        if threading.current_thread() in self._bystanders:
            return
        if event == "exec":
            file = getattr(args[0], "co_filename", "")
            if not is_installed(file) and kind(file) == "file":
                self._doubt(f"runs {file}, which its code does not name")
        elif event == "pickle.find_class":
            if not installation(args[0]):
                self._doubt(f"unpickles {args[0]}.{args[1]}, whose code a pickle does not hold")
        elif event == "variable":
            if _is_the_users_own_look():
                self._ask("variable", args[0])
        elif not any(map(_is_housekeeping, _library_frames())):
            self._see_outside(event, args)

    def _see_outside(self, event: str, args: Any) -> None:
        if event in _UNSEEN:
            self._doubt(_UNSEEN[event])
            return
        if isinstance(args[0], int):  # A descriptor, which was opened by its name earlier.
            return
        path = os.fsdecode(args[0] or ".")
        absolute = Path(path).absolute()
        if is_installed(str(absolute)) or str(absolute).startswith(_SYSTEM):
            return
        if not self._made.isdisjoint([absolute, *absolute.parents]):
            return
        if event == "os.mkdir":
            self._made |= {absolute} if kind(path) == "absent" else set()
        elif event == "open":
            self._see_open(path, flags=args[2])
        elif event == "sqlite3.connect":
            database = path.removeprefix("file:").partition("?")[0]
            self._ask("contents", database)
            self._ask("contents", f"{database}-wal")
        elif event == "exists":
            self._ask("kind", path)
        elif event == "stat":
            callers = {frame.f_code.co_name for frame in _library_frames()}
            self._ask("kind" if callers & _ASKS_FOR_KIND else "status", path)
        else:
            self._ask("listing", path)

    def _see_open(self, path: str, flags: int) -> None:
        if flags & (os.O_TRUNC | os.O_EXCL):
            if kind(path) != "folder":  # A nameless scratch file is opened by its folder's name.
                self._made.add(Path(path).absolute())
        elif not flags & os.O_WRONLY:
            if kind(path) == "stream":
                self._doubt(f"reads {path}, which is not a regular file")
            self._ask("contents", path)

    def _ask(self, question: str, name: str) -> None:
        if (question, name) not in self._asked:
            self._asked.add((question, name))
            self.inputs.add(Input(question, name, _ANSWERS[question](name)))

    def _doubt(self, deed: str) -> None:
        self.inputs.add(Input("doubt", f"the trial {deed}", ""))


def _callers() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if frame.f_code.co_filename != __file__:
            yield frame
        frame = frame.f_back


def _library_frames() -> Iterator[FrameType]:
    """The calls between the user's code and here."""
    for frame in _callers():
        if not is_installed(frame.f_code.co_filename):
            return
        yield frame


def _is_housekeeping(frame: FrameType) -> bool:
    module = frame.f_globals.get("__name__", "")
    return module.startswith(_HOUSEKEEPERS) or frame.f_code.co_name in ("makedirs", "gettempdir")


def _is_the_users_own_look() -> bool:
    """Libraries look at variables such as a number of threads, which differ on a worker."""
    passers = ("os", "collections.abc", "_collections_abc", "posixpath", "ntpath", "pathlib")
    return all(frame.f_globals.get("__name__") in passers for frame in _library_frames())


_watches: list[Watch] = []
_lock = threading.Lock()
_local = threading.local()


def _hook(event: str, args: Any) -> None:
    if _watches and event in _EVENTS:
        _announce(event, args)


def _announce(event: str, args: Any) -> None:
    if getattr(_local, "is_looking", False):  # To hash a file is to open it too.
        return
    _local.is_looking = True
    try:
        for watch in tuple(_watches):
            watch.see(event, args)
    finally:
        _local.is_looking = False


def _watched(function: Callable[..., Any]) -> Callable[..., Any]:
    event = "stat" if function is _stat else "exists"

    @wraps(function)
    def watched(path: Any, *args: Any, **options: Any) -> Any:
        if isinstance(path, str | bytes | os.PathLike):
            _announce(event, [path])
        return function(path, *args, **options)

    return watched


# On Windows the last three do not go through the first.
_SILENT = [(os, "stat"), (os, "access"), *((os.path, n) for n in ("exists", "isfile", "isdir"))]
_PLAIN = {place: getattr(*place) for place in _SILENT}
_WATCHED = {place: _watched(function) for place, function in _PLAIN.items()}


def _install(functions: dict[Any, Callable[..., Any]], environment: type) -> None:
    for (module, name), function in functions.items():
        setattr(module, name, function)
    os.environ.__class__ = environment


class _WatchedEnvironment(os._Environ):
    def __getitem__(self, name: str) -> str:
        _announce("variable", [name])
        return super().__getitem__(name)


@cache
def _listen() -> None:
    """A hook cannot be removed, so there is one, which does nothing between trials."""
    sys.addaudithook(_hook)


@contextmanager
def watching() -> Iterator[set[Input]]:
    """The inputs of the block, which are complete when it ends."""
    watch = Watch()
    with _lock:
        _listen()
        _watches.append(watch)
        _install(_WATCHED, _WatchedEnvironment)
    try:
        yield watch.inputs
    finally:
        with _lock:
            _watches.remove(watch)
            if not _watches:
                _install(_PLAIN, os._Environ)
