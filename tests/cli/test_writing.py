"""A file is replaced whole, privately, and only if it may be."""

import os

import numpy as np
import pytest

from kdecore._utils.files import atomic_path
from kdecore.cli import output


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".npy"])
@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_new_contents_are_private_until_they_are_synced(tmp_path, monkeypatch, suffix, mode):
    path, synced = tmp_path / f"rows{suffix}", []
    path.write_text("old")
    path.chmod(mode)

    def record(descriptor):
        synced.append((os.fstat(descriptor), path.read_bytes() == b"old"))

    monkeypatch.setattr(os, "fsync", record)
    output.write_table(path, {"x": np.arange(3.0)})
    (file, file_was_first), (folder, folder_was_first) = synced
    assert (file.st_mode & 0o777, file.st_size) == (0o600, path.stat().st_size)
    assert folder.st_ino == tmp_path.stat().st_ino
    assert (file_was_first, folder_was_first) == (True, False)
    assert path.stat().st_mode & 0o777 == mode
    assert list(tmp_path.iterdir()) == [path]


def test_a_new_file_has_the_usual_mode(tmp_path):
    (tmp_path / "usual").touch()
    with atomic_path(tmp_path / "new") as scratch:
        scratch.write_text("new")
    assert (tmp_path / "new").stat().st_mode == (tmp_path / "usual").stat().st_mode


def test_a_read_only_file_is_refused(tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text("old")
    path.chmod(0o444)
    with pytest.raises(PermissionError, match="read-only"):
        output.write_table(path, {"x": np.arange(3.0)})
    assert path.read_text() == "old"
