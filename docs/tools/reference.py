"""The reference: a page for each public module, and links to it from the names in the manual."""

import inspect
import re
from collections import defaultdict
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx

from tests import public_api

# Docstrings write |x| and m* as plain text. reStructuredText would take them for markup.
_CODE_OR_MARK = re.compile(
    r"(^ *(?:>>>|\.\. math::).*(?:\n.+)*|``[^`]+``|`[^`]+`|^ *\*{1,2}\w.*)|[|*]", re.M
)
_OTHER_THINGS = {"kdecore", "density", "exponents", "rates"}
"""In the manual these are more often a command, a column or a study."""


def _members(cls: type) -> list[str]:
    """Methods and documented properties. The class's own docstring describes its fields."""
    names = [member.partition("(")[0] for member in public_api.members(cls)]
    fields = {*getattr(cls, "__dataclass_fields__", ()), *getattr(cls, "_fields", ())}
    found = {name: inspect.getattr_static(cls, name, None) for name in names if name not in fields}
    return [
        name
        for name, member in found.items()
        if inspect.isroutine(member) or (isinstance(member, property) and member.__doc__)
    ]


def _public(module: str) -> dict[str, Any]:
    loaded = import_module(module)
    return {name: getattr(loaded, name) for name in sorted(loaded.__all__, key=str.lower)}


def _page(module: str) -> str:
    public = _public(module)
    parts = [f"{module}\n{'=' * len(module)}", f".. automodule:: {module}"]
    parts.append(".. autosummary::\n   :nosignatures:\n" + "".join(f"\n   {n}" for n in public))
    for name, thing in public.items():
        if not inspect.isclass(thing):
            parts.append(f".. auto{'function' if callable(thing) else 'data'}:: {name}")
            continue
        # typing gives a protocol the parameters *args and **kwargs.
        bare = "()" if getattr(thing, "_is_protocol", False) else ""
        parts.append(f".. autoclass:: {name}{bare}")
        for member in _members(thing):
            kind = "method" if callable(getattr(thing, member)) else "property"
            parts.append(f"   .. auto{kind}:: {member}")
    return "\n\n".join(parts) + "\n"


def _write_pages(app: Sphinx) -> None:
    folder = Path(app.srcdir) / "reference"
    folder.mkdir(exist_ok=True)
    pages = {folder / f"{module}.rst": _page(module) for module in public_api.MODULES}
    for stale in set(folder.iterdir()) - set(pages):
        stale.unlink()
    for path, text in pages.items():
        if not path.exists() or path.read_text(encoding="utf-8") != text:
            path.write_text(text, encoding="utf-8")


def escape(app: Sphinx, what: str, name: str, thing: Any, options: Any, lines: list[str]) -> None:
    text = _CODE_OR_MARK.sub(lambda mark: mark[1] or "\\" + mark[0], "\n".join(lines))
    lines[:] = text.split("\n")


@cache
def full_names() -> dict[str, str]:
    """Each public name, by the endings that can mean nothing else, such as "study.sweep"."""
    meanings, parameters = defaultdict(list), set()
    for module in public_api.MODULES:
        meanings[module].append(module)
        for name, thing in _public(module).items():
            words = f"{module}.{name}".split(".")
            for start in range(len(words)):
                meanings[".".join(words[start:])].append(f"{module}.{name}")
            if callable(thing) and not (inspect.isclass(thing) and issubclass(thing, Exception)):
                parameters.update(inspect.signature(thing).parameters)
    clear = {short for short, full in meanings.items() if len(full) == 1}
    return {short: meanings[short][0] for short in clear - parameters - _OTHER_THINGS}


def _link_names(app: Sphinx, tree: nodes.document) -> None:
    if app.env.docname.startswith("reference/"):
        return
    for code in list(tree.findall(nodes.literal)):
        name = re.sub(r"^nc\.", "nearconvex.", code.astext().partition("(")[0].lstrip("@"))
        if isinstance(code.parent, nodes.paragraph) and name in full_names():
            target = {"reftarget": full_names()[name], "refdoc": app.env.docname}
            link = addnodes.pending_xref(refdomain="py", reftype="obj", refwarn=True, **target)
            code.parent.replace(code, link)
            link += code


def setup(app: Sphinx) -> None:
    app.connect("builder-inited", _write_pages)
    # Before numpydoc, which adds markup of its own.
    app.connect("autodoc-process-docstring", escape, priority=100)
    app.connect("doctree-read", _link_names)
