"""The manual's examples run, and its links lead somewhere."""

import os
import re
import subprocess
import sys
import types
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^(<!-- not run: .+ -->\n)?```([\w{}]*)\n((?s:.*?))^```$", re.MULTILINE)


def examples(page):
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    assert {language for _, language, _ in blocks} <= {"python", "sh", "text", "{toctree}"}, page
    return [
        (kind, code) for excuse, kind, code in blocks if kind in ("python", "sh") and not excuse
    ]


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda p: p.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    script = types.ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", script)
    for number, (language, code) in enumerate(examples(page)):
        if language == "python":
            source = tmp_path / f"example_{number}.py"
            source.write_text(code, encoding="utf-8")
            exec(compile(code, source, "exec"), vars(script))
        else:
            # `make test` would run this test again, so make only resolves its recipes.
            shell = f'make() {{ command make -C "{ROOT}" --dry-run "$@"; }}\n{code}'
            done = subprocess.run(["bash", "-ec", shell], capture_output=True, text=True)
            assert done.returncode == 0, code + done.stdout + done.stderr
    plt.close("all")


def prose(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose(page)):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in prose(PAGES[0])] == []
