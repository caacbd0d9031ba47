"""Finished trials on disk, each with the inputs that it was made from."""

import json
import sqlite3
import threading
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

from kdecore._utils.files import PathLike, cure_for
from kdecore._utils.threads import blocks
from kdecore.study.sweeps.inputs import Input, are_unchanged

FILE = "trials.sqlite"
_SECONDS_UNSAVED = 0.25
"""Results are saved once this much time or work would be lost in a crash."""
_KEYS_PER_QUERY = 500  # An old SQLite allows 999.
_PRIMARY_CODE_MASK = 0xFF  # The low byte of SQLite's extended error code is the primary code.
# The tables of earlier releases have other names, and are left as they are.
_TABLES = {
    "finished": "key TEXT PRIMARY KEY, result TEXT, inputs INTEGER",
    "inputs": "id INTEGER PRIMARY KEY, inputs TEXT UNIQUE",
}
_CURES = {
    sqlite3.SQLITE_FULL: "free some space and run again; the trials in it are kept",
    sqlite3.SQLITE_IOERR: "the disk may be full, so free some space; the trials in it are kept",
    sqlite3.SQLITE_BUSY: "another run is writing there, so wait for it to end",
    sqlite3.SQLITE_NOTADB: "it is damaged, so delete it or choose another folder",
    sqlite3.SQLITE_CORRUPT: "it is damaged, so delete it or choose another folder",
}


class _Finished(NamedTuple):
    key: str
    result: str
    inputs: frozenset[Input]


class Store:
    """Results by their keys. They are saved several at a time, since syncing the disk is slow."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._lock = threading.RLock()
        self._unsaved: list[_Finished] = []
        self._unsaved_seconds = 0.0
        self._are_unchanged = cache(self._check_inputs)
        connection.execute("PRAGMA synchronous = NORMAL")
        with connection:
            connection.execute("BEGIN")
            for name, columns in _TABLES.items():
                connection.execute(f"CREATE TABLE IF NOT EXISTS {name} ({columns})")

    def find(self, keys: list[str]) -> dict[str, str]:
        """The stored results for these keys, leaving out any whose inputs have changed."""
        found = {}
        with self._lock:
            for block in blocks(len(keys), _KEYS_PER_QUERY):
                wanted = keys[block]
                placeholders = ", ".join("?" * len(wanted))
                query = f"SELECT key, result, inputs FROM finished WHERE key IN ({placeholders})"
                for key, result, inputs_id in self._connection.execute(query, wanted).fetchall():
                    if self._are_unchanged(inputs_id):
                        found[key] = result
        return found

    def keep(self, results: Mapping[str, str], inputs: frozenset[Input], seconds: float) -> None:
        """Add results that took `seconds` to compute, and save if enough work is then unsaved."""
        with self._lock:
            self._unsaved += [_Finished(key, result, inputs) for key, result in results.items()]
            self._unsaved_seconds += seconds
            if self._unsaved_seconds > _SECONDS_UNSAVED:
                self.save()

    def save(self) -> None:
        """Write all unsaved results, in one transaction."""
        with self._lock:
            if not self._unsaved:
                return
            with self._connection:
                distinct_inputs = {trial.inputs for trial in self._unsaved}
                ids = {inputs: self._id_of(inputs) for inputs in distinct_inputs}
                rows = [(key, result, ids[inputs]) for key, result, inputs in self._unsaved]
                self._connection.executemany("REPLACE INTO finished VALUES (?, ?, ?)", rows)
            self._unsaved = []
            self._unsaved_seconds = 0.0

    def _id_of(self, inputs: frozenset[Input]) -> int:
        """The id of these inputs in their table, to which they are added if they are new."""
        text = json.dumps(sorted(inputs))
        self._connection.execute("INSERT OR IGNORE INTO inputs (inputs) VALUES (?)", [text])
        query = "SELECT id FROM inputs WHERE inputs = ?"
        (inputs_id,) = self._connection.execute(query, [text]).fetchone()
        return inputs_id

    def _check_inputs(self, inputs_id: int) -> bool:
        query = "SELECT inputs FROM inputs WHERE id = ?"
        (text,) = self._connection.execute(query, [inputs_id]).fetchone()
        return are_unchanged(json.loads(text))


@contextmanager
def _saving_regularly(store: Store) -> Iterator[None]:
    """Save from another thread, so that a slow trial does not hold back the results before it."""
    has_ended = threading.Event()

    def save_until_ended() -> None:
        while not has_ended.wait(_SECONDS_UNSAVED):
            with suppress(sqlite3.Error):  # The caller's own next save will raise it.
                store.save()

    saver = threading.Thread(target=save_until_ended, daemon=True)
    saver.start()
    try:
        yield
    finally:
        has_ended.set()
        saver.join()


@contextmanager
def opened(folder: PathLike) -> Iterator[Store]:
    """The folder's store, which is made if need be."""
    _check_folder(folder)
    path = Path(folder, FILE)
    try:
        with closing(sqlite3.connect(path, timeout=60, check_same_thread=False)) as connection:
            store = Store(connection)
            with _saving_regularly(store):
                yield store
    except sqlite3.DatabaseError as error:
        code = getattr(error, "sqlite_errorcode", 0) & _PRIMARY_CODE_MASK
        cure = _CURES.get(code, "check that it can be written, or choose another folder")
        raise OSError(f"cannot use {path} ({error}); {cure}") from None


def _check_folder(folder: PathLike) -> None:
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        cure = cure_for(error, "choose another folder")
        raise OSError(f"cannot write in {folder} ({error.strerror}); {cure}") from None
