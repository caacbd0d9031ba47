"""The public names and signatures. `python -m tests.public_api` rewrites the pin and the page."""

import inspect
import re
from importlib import import_module
from pathlib import Path

import click

import kdecore
from kdecore.cli import main

PIN = Path(__file__).with_suffix(".txt")
REFERENCE = PIN.parents[1] / "docs" / "api.md"
_INNER = ("study.estimators", "study.lower_bounds")
MODULES = ["kdecore", *(f"kdecore.{name}" for name in sorted([*kdecore._MODULES, *_INNER]))]
INTRODUCTION = """# API reference

Everything listed here keeps working in later releases; any other name is private. `help()` on a
name gives its parameters and an example. Bad data raises `ValueError`. This page is written by
`python -m tests.public_api`.
"""


def signature(function):
    """Names, kinds and defaults. Annotations are free to change."""
    parameters = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return re.sub(r"<(?:function|class) '?([\w.]+)[^>]*>", r"\1", str(inspect.Signature(bare)))


def summary(thing):
    return " ".join((inspect.getdoc(thing) or "").split("\n\n")[0].split())


def members(cls):
    """The methods and attributes that a class has from this package."""
    ours = [base for base in cls.__mro__ if base.__module__.startswith("kdecore")]
    names = {name for base in ours for name in (*vars(base), *inspect.get_annotations(base))}
    added_by_sklearn = re.compile(r"set_\w+_request")
    for name in sorted(names):
        if not name.startswith("_") and not added_by_sklearn.fullmatch(name):
            member = getattr(cls, name, None)
            if inspect.isroutine(member) and not hasattr(member, "attrname"):
                yield name + signature(member), summary(member)
            else:
                yield name, ""


def entries(module):
    """Each public name as its heading, its summary and its members."""
    for name in sorted(import_module(module).__all__):
        thing = getattr(import_module(module), name)
        if not inspect.isclass(thing):
            yield (
                (name + signature(thing), summary(thing), []) if callable(thing) else (name, "", [])
            )
            continue
        constructed = not getattr(thing, "_is_protocol", False) and not issubclass(thing, Exception)
        yield name + (signature(thing) if constructed else ""), summary(thing), list(members(thing))


def flags():
    context = click.Context(main)
    for name in main.list_commands(context):
        for parameter in main.get_command(context, name).params:
            for flag in (*parameter.opts, *parameter.secondary_opts):
                yield f"kdecore {name} {flag}"


def pinned_lines():
    lines = []
    for module in MODULES:
        for heading, _, inside in entries(module):
            lines.append(f"{module}.{heading}")
            lines += [f"{module}.{heading.partition('(')[0]}.{member}" for member, _ in inside]
    return [*lines, *sorted(flags())]


def reference():
    lines = [INTRODUCTION]
    for module in MODULES:
        lines += [f"## {module}\n", f"{summary(import_module(module))}\n"]
        for heading, text, inside in entries(module):
            lines.append(f"- **`{heading}`**  \n  {text}".rstrip())
            attributes = [f"`{member}`" for member, _ in inside if "(" not in member]
            if attributes:
                lines.append(f"  - Attributes: {', '.join(attributes)}")
            lines += [f"  - `{m}` {doc}".rstrip() for m, doc in inside if "(" in m]
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    PIN.write_text("\n".join(pinned_lines()) + "\n", encoding="utf-8")
    REFERENCE.write_text(reference(), encoding="utf-8")
