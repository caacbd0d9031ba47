"""Running a page's examples in order, as a reader would, and keeping what they show."""

import io
import os
import re
import subprocess
import sys
import types
from collections.abc import Iterator
from contextlib import chdir, redirect_stdout
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import matplotlib.pyplot as plt

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
BLOCK = re.compile(
    r"^(?P<excuse><!-- not run: .+ -->\n)?```(?P<language>.*)\n(?P<code>(?s:.*?))^```$", re.M
)
RUN_BY_THE_SITE = ("tutorials", "examples")
"""The site shows the output of the pages in these folders. The tests run the other pages."""


class Output(NamedTuple):
    text: str
    pictures: list[Path]


def pages() -> list[Path]:
    return [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(DOCS.rglob("*.md"))]


def blocks(text: str) -> list[re.Match[str]]:
    """Those that are to be run."""
    found = BLOCK.finditer(text)
    return [block for block in found if block["language"] in ("python", "sh") and not block[1]]


def run(text: str, folder: Path) -> dict[int, Output]:
    """Each block's output, by where the block ends. Python blocks share their names."""
    script = types.ModuleType("__main__")
    programs = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    main, sys.modules["__main__"] = sys.modules["__main__"], script
    try:
        with chdir(folder), mock.patch.dict(os.environ, PATH=programs, PYTHONPATH=str(ROOT)):
            return dict(_outputs(text, folder, script))
    finally:
        sys.modules["__main__"] = main
        plt.close("all")


def _outputs(text: str, folder: Path, script: types.ModuleType) -> Iterator[tuple[int, Output]]:
    for number, block in enumerate(blocks(text)):
        before = set(folder.glob("*.png"))
        if block["language"] == "python":
            source = folder / f"example_{number}.py"
            source.write_text(block["code"], encoding="utf-8")
            with redirect_stdout(io.StringIO()) as printed:
                exec(compile(block["code"], source, "exec"), vars(script))
            shown = printed.getvalue()
        else:
            shown = _shell(block["code"])
        shown = shown.replace(f"{folder}{os.sep}", "").rstrip()
        yield block.end(), Output(shown, sorted(set(folder.glob("*.png")) - before))


def _shell(code: str) -> str:
    # `make test` would run this again, so make only resolves its recipes.
    script = f'make() {{ command make -C "{ROOT}" --dry-run "$@"; }}\n{code}'
    done = subprocess.run(["bash", "-ec", script], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"an example failed:\n{code}{done.stdout}{done.stderr}")
    return done.stdout
