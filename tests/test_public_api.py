"""No public name or signature changes by accident."""

import subprocess
import sys

from tests import public_api


def test_names_and_signatures_are_the_pinned_ones():
    """A line that changes or goes needs its upgrade step in CHANGELOG.md."""
    assert public_api.pinned_lines() == public_api.PIN.read_text(encoding="utf-8").splitlines()


def test_importing_loads_no_heavy_library():
    script = "import sys; from kdecore import *; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"matplotlib", "statsmodels", "pandas", "pyarrow"}.isdisjoint(loaded)
    assert "kdecore.compression" in loaded
