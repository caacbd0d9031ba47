"""Finished trials on disk, each with the inputs that it was made from."""

import json
import sqlite3
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile

from kdecore._utils.files import PathLike, cure_for
from kdecore.study.sweeps.inputs import Input, are_unchanged

FILE = "trials.sqlite"
_SECONDS_UNSAVED = 0.25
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


class Store:
    """To sync the disk costs more than a quick trial, so those are saved several at a time."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._unsaved: list[tuple[str, str, frozenset[Input]]] = []
        self._unsaved_work = 0.0
        self._saved_at = time.monotonic()
        self._are_unchanged = cache(self._check)
        connection.execute("PRAGMA synchronous = NORMAL")
        with connection:
            connection.execute("BEGIN")
            for name, columns in _TABLES.items():
                connection.execute(f"CREATE TABLE IF NOT EXISTS {name} ({columns})")

    def find(self, keys: list[str]) -> dict[str, str]:
        """The results that are there, and whose inputs are still the same."""
        query = "SELECT key, result, inputs FROM finished WHERE key = ?"
        rows = [row for key in keys for row in self._connection.execute(query, [key])]
        return {key: result for key, result, inputs in rows if self._are_unchanged(inputs)}

    def keep(self, results: Mapping[str, str], inputs: frozenset[Input], seconds: float) -> None:
        """`seconds` is what they took: long trials on several workers may end at one moment."""
        self._unsaved += [(key, result, inputs) for key, result in results.items()]
        self._unsaved_work += seconds
        if max(self._unsaved_work, time.monotonic() - self._saved_at) > _SECONDS_UNSAVED:
            self.save()

    def save(self) -> None:
        rows = self._unsaved
        self._unsaved = []
        self._unsaved_work = 0.0
        with self._connection:
            numbers = {inputs: self._number(inputs) for inputs in {row[2] for row in rows}}
            self._connection.executemany(
                "REPLACE INTO finished VALUES (?, ?, ?)",
                [(key, result, numbers[inputs]) for key, result, inputs in rows],
            )
        self._saved_at = time.monotonic()

    def _number(self, inputs: frozenset[Input]) -> int:
        text = json.dumps(sorted(inputs))
        self._connection.execute("INSERT OR IGNORE INTO inputs (inputs) VALUES (?)", [text])
        query = "SELECT id FROM inputs WHERE inputs = ?"
        return self._connection.execute(query, [text]).fetchone()[0]

    def _check(self, number: int) -> bool:
        query = "SELECT inputs FROM inputs WHERE id = ?"
        return are_unchanged(json.loads(self._connection.execute(query, [number]).fetchone()[0]))


@contextmanager
def opened(folder: PathLike) -> Iterator[Store]:
    """The folder's store, which is made if need be."""
    _check_folder(folder)
    path = Path(folder, FILE)
    try:
        with closing(sqlite3.connect(path, timeout=60)) as connection:
            yield Store(connection)
    except sqlite3.DatabaseError as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        cure = _CURES.get(code, "check that it can be written, or choose another folder")
        raise OSError(f"cannot use {path} ({error}); {cure}") from None


def _check_folder(folder: PathLike) -> None:
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        cure = cure_for(error, "choose another folder")
        raise OSError(f"cannot write in {folder} ({error.strerror}); {cure}") from None
