"""What a trial reads from outside its code: files, folders and environment variables.

Python announces each file that is opened to an audit hook. It does not announce a test of whether a
file exists, or a read of `os.environ`, so those functions are wrapped while a trial runs.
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
"""Some file systems' clocks are this coarse, so a newer file may change but keep its timestamp."""
_SYSTEM_PATHS = ("/proc/", "/sys/", os.devnull, "/dev/urandom", "/dev/tty")
_HOUSEKEEPING_MODULES = (
    "importlib._bootstrap",
    "_frozen_importlib",
    "importlib.metadata",
    "linecache",
    "numba.",
    "threadpoolctl",
    "platform",
    "ctypes.util",
    "joblib.externals.loky.backend.context",
)
"""These read only code, or facts about the machine, so what they read is not an input."""
_HOUSEKEEPING_FUNCTIONS = ("makedirs", "gettempdir")
_ENVIRON_MODULES = ("os", "collections.abc", "_collections_abc", "posixpath", "ntpath", "pathlib")
"""These read an environment variable only because their caller asked them to."""
_EXISTENCE_CHECKS = {"exists", "isfile", "isdir", "is_file", "is_dir", "resolve", "samefile"}
"""These call `os.stat` only to learn what kind of thing is at a path."""
_UNWATCHABLE = {
    "subprocess.Popen": "starts another program",
    "os.system": "starts another program",
    "os.posix_spawn": "starts another program",
    "os.spawn": "starts another program",
    "os.fork": "starts another program",
    "socket.connect": "opens a network connection",
    "builtins.input": "asks for input",
    "os.chdir": "changes the working folder",
}
"""The audit events after which a trial's inputs cannot be known, and the warning's words."""
_FILE_EVENTS = {"open", "os.listdir", "os.scandir", "os.mkdir", "sqlite3.connect"}
_EVENTS = {"exec", "pickle.find_class", *_FILE_EVENTS, *_UNWATCHABLE}
_KINDS = {stat.S_IFREG: "file", stat.S_IFDIR: "folder"}
_stat = os.stat  # The original, which stays unwatched.


class Input(NamedTuple):
    """What a trial learnt: the `answer` to a `question` in `_ANSWERS` about the thing `name`."""

    question: str
    name: str
    answer: str


def contents(path: str) -> str:
    """A hash of a regular file's bytes. For anything else it is the `kind`, or an error's name."""
    if (found := kind(path)) != "file":
        return found
    try:
        status = _stat(path)
        last_change = max(status.st_mtime_ns, status.st_ctime_ns)
        if time.time_ns() - last_change <= _SETTLED_NS:
            return _hash_file(path)
        stamp = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        return _cached_hash(path, stamp)
    except OSError as error:
        return type(error).__name__


def _hash_file(path: str) -> str:
    with Path(path).open("rb") as file:
        return file_digest(file, "sha256").hexdigest()


@lru_cache(maxsize=4096)
def _cached_hash(path: str, _stamp: tuple[int, ...]) -> str:
    """The file's hash, which is computed again only if its stamp has changed."""
    return _hash_file(path)


def kind(path: str) -> str:
    """What is at the path: "file", "folder", "absent", or "stream" for anything else."""
    try:
        mode = _stat(path).st_mode
    except (OSError, ValueError):
        return "absent"
    return _KINDS.get(stat.S_IFMT(mode), "stream")


def _status(path: str) -> str:
    if (found := kind(path)) != "file":
        return found
    status = _stat(path)
    return f"{status.st_size} {status.st_mtime_ns}"


def _listing(path: str) -> str:
    try:
        names = {entry.name for entry in Path(path).iterdir()}
        return _hash(sorted(names - {"__pycache__"}))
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
    """Records the inputs of this thread, and of the threads that it starts.

    It records during a `with` block, which must lie inside a `hooks_installed` block. If an input
    cannot be known, it records an `Input` whose question is "doubt" and whose name is the reason.
    """

    def __init__(self) -> None:
        self.inputs: set[Input] = set()
        self._asked: set[tuple[str, str]] = set()
        self._created: set[Path] = set()
        """The files and folders that the trial made itself, which are not inputs."""
        self._other_threads = set(threading.enumerate()) - {threading.current_thread()}

    def __enter__(self) -> "Watch":
        _watches.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        _watches.remove(self)

    def see(self, event: str, args: Any) -> None:
        """Record an audit event, or one of our own: "variable", "stat" or "exists"."""
        if threading.current_thread() in self._other_threads:
            return
        if event == "exec":
            (code,) = args
            file = getattr(code, "co_filename", "")
            if not is_installed(file) and kind(file) == "file":
                self._doubt(f"runs {file}, which its code does not name")
        elif event == "pickle.find_class":
            module, name = args
            if not installation(module):
                self._doubt(f"unpickles {module}.{name}, whose code a pickle does not hold")
        elif event == "variable":
            (name,) = args
            if _is_read_by_users_code():
                self._ask("variable", name)
        elif any(_is_housekeeping(frame) for frame in _library_frames()):
            return
        elif event in _UNWATCHABLE:
            self._doubt(_UNWATCHABLE[event])
        else:
            self._see_file_event(event, args)

    def _see_file_event(self, event: str, args: Any) -> None:
        file = args[0]
        if isinstance(file, int):  # A descriptor, which was opened by its name earlier.
            return
        path = os.fsdecode(file) if file else "."
        absolute = Path(path).absolute()
        if not self._may_be_input(absolute):
            return
        if event == "os.mkdir":
            if kind(path) == "absent":
                self._created.add(absolute)
        elif event == "open":
            _, _, flags = args
            self._see_open(path, flags)
        elif event == "sqlite3.connect":
            database, _, _ = path.removeprefix("file:").partition("?")  # It may be a URI.
            self._ask("contents", database)
            self._ask("contents", f"{database}-wal")  # SQLite's write-ahead log.
        elif event == "exists":
            self._ask("kind", path)
        elif event == "stat":
            callers = {frame.f_code.co_name for frame in _library_frames()}
            only_tests_existence = not callers.isdisjoint(_EXISTENCE_CHECKS)
            self._ask("kind" if only_tests_existence else "status", path)
        else:
            self._ask("listing", path)

    def _may_be_input(self, path: Path) -> bool:
        if is_installed(str(path)) or str(path).startswith(_SYSTEM_PATHS):
            return False
        return self._created.isdisjoint([path, *path.parents])

    def _see_open(self, path: str, flags: int) -> None:
        starts_empty = flags & (os.O_TRUNC | os.O_EXCL)
        is_write_only = flags & os.O_WRONLY
        if starts_empty:
            if kind(path) != "folder":  # A nameless scratch file is opened by its folder's name.
                self._created.add(Path(path).absolute())
        elif not is_write_only:
            if kind(path) == "stream":
                self._doubt(f"reads {path}, which is not a regular file")
            self._ask("contents", path)

    def _ask(self, question: str, name: str) -> None:
        """Record the present answer to a question, unless the trial has asked it before."""
        if (question, name) not in self._asked:
            self._asked.add((question, name))
            answer = _ANSWERS[question](name)
            self.inputs.add(Input(question, name, answer))

    def _doubt(self, action: str) -> None:
        self.inputs.add(Input("doubt", f"the trial {action}", ""))


def _library_frames() -> Iterator[FrameType]:
    """The stack's frames from the innermost out to the user's code, except this module's own."""
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        file = frame.f_code.co_filename
        if file != __file__:
            if not is_installed(file):
                return
            yield frame
        frame = frame.f_back


def _is_housekeeping(frame: FrameType) -> bool:
    module = frame.f_globals.get("__name__", "")
    function = frame.f_code.co_name
    return module.startswith(_HOUSEKEEPING_MODULES) or function in _HOUSEKEEPING_FUNCTIONS


def _is_read_by_users_code() -> bool:
    """Whether it is the user's code, and not a library, that is reading an environment variable.

    Libraries read variables such as the number of threads, which differ on a worker.
    """
    modules = (frame.f_globals.get("__name__") for frame in _library_frames())
    return all(module in _ENVIRON_MODULES for module in modules)


_watches: list[Watch] = []
_lock = threading.Lock()
_this_thread = threading.local()


def _audit_hook(event: str, args: Any) -> None:
    if _watches and event in _EVENTS:
        _announce(event, args)


def _announce(event: str, args: Any) -> None:
    """Pass an event to every watch. Events that a watch itself causes, by hashing, are ignored."""
    if getattr(_this_thread, "is_announcing", False):
        return
    _this_thread.is_announcing = True
    try:
        for watch in tuple(_watches):
            watch.see(event, args)
    finally:
        _this_thread.is_announcing = False


def _watched(function: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a function whose first argument is a path, so that it announces each call."""
    event = "stat" if function is _stat else "exists"

    @wraps(function)
    def watched(path: Any, *args: Any, **options: Any) -> Any:
        if isinstance(path, str | bytes | os.PathLike):
            _announce(event, [path])
        return function(path, *args, **options)

    return watched


# These raise no audit event. Those of `os.path` are listed because on Windows they skip `os.stat`.
_UNAUDITED = [
    (os, "stat"),
    (os, "access"),
    (os.path, "exists"),
    (os.path, "isfile"),
    (os.path, "isdir"),
]
_ORIGINALS = {(module, name): getattr(module, name) for module, name in _UNAUDITED}
_WATCHED = {key: _watched(function) for key, function in _ORIGINALS.items()}


class _WatchedEnvironment(os._Environ):
    def __getitem__(self, name: str) -> str:
        _announce("variable", [name])
        return super().__getitem__(name)


def _install(functions: dict[Any, Callable[..., Any]], environment_class: type) -> None:
    for (module, name), function in functions.items():
        setattr(module, name, function)
    os.environ.__class__ = environment_class


@cache
def _add_audit_hook_once() -> None:
    """Add the hook. It can never be removed, so it does nothing while no trial is watched."""
    sys.addaudithook(_audit_hook)


_open_blocks = 0


@contextmanager
def hooks_installed() -> Iterator[None]:
    """Make reads announce themselves during the block. Blocks may nest or overlap."""
    global _open_blocks
    with _lock:
        if _open_blocks == 0:
            _add_audit_hook_once()
            _install(_WATCHED, _WatchedEnvironment)
        _open_blocks += 1
    try:
        yield
    finally:
        with _lock:
            _open_blocks -= 1
            if _open_blocks == 0:
                _install(_ORIGINALS, os._Environ)
