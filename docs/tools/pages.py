"""What the site adds to a page: the output of its examples, its tables, or a file from the root."""

import logging
import re
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib
from pygments.lexers.special import TextLexer
from sphinx.application import Sphinx

from docs.tools import examples, tables

_FROM_THE_ROOT = re.compile(r"^\[(\w+\.md)\]\(\.\./\1\)$", re.M)
_LOCAL_LINK = re.compile(r"(?<=\]\()(?!https?:|#)[^)\s]+")
_PAGE_OF = {
    "README.md": "/index.md",
    "CONTRIBUTING.md": "/contributing.md",
    "CHANGELOG.md": "/changelog.md",
}


def _from_the_root(link: re.Match[str]) -> str:
    text = (examples.ROOT / link[1]).read_text(encoding="utf-8")
    return _LOCAL_LINK.sub(lambda path: f"../{path[0]}".removeprefix("../docs/"), text)


def _within_the_site(path: re.Match[str]) -> str:
    name, mark, anchor = path[0].partition("#")
    return _PAGE_OF.get(Path(name).name, name) + mark + anchor


def with_output(text: str, folder: Path, address: str) -> str:
    """Run the examples. Their pictures go into `folder`, which the page reaches at `address`."""
    folder.mkdir(parents=True, exist_ok=True)
    # Outside the project, so that pytest finds none of its settings.
    with TemporaryDirectory() as scratch:
        outputs = examples.run(text, Path(scratch).resolve())
        for picture in Path(scratch).glob("*.png"):
            shutil.copy(picture, folder)

    def shown(block: re.Match[str]) -> str:
        printed, pictures = outputs.get(block.end(), ("", []))
        parts = [block[0], *([f"```output\n{printed}\n```"] if printed else [])]
        return "\n\n".join(parts + [f"![{path.name}]({address}/{path.name})" for path in pictures])

    return examples.BLOCK.sub(shown, text)


def _complete(app: Sphinx, name: str, source: list[str]) -> None:
    if name.partition("/")[0] in examples.RUN_BY_THE_SITE:
        address = f"/../out/{name}"
        source[0] = with_output(source[0], examples.ROOT / "out" / name, address)
    if app.env.doc2path(name).suffix == ".md":
        text = _FROM_THE_ROOT.sub(_from_the_root, source[0])
        source[0] = tables.filled(_LOCAL_LINK.sub(_within_the_site, text))


def setup(app: Sphinx) -> None:
    matplotlib.use("Agg")
    # The theme's colour schemes turn on every library's log, and this one narrates each PDF.
    logging.getLogger("fontTools").setLevel(logging.WARNING)
    app.add_lexer("output", TextLexer)
    app.connect("source-read", _complete)
