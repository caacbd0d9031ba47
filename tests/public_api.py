"""The public names and signatures. `python -m tests.public_api` rewrites their pin."""

import inspect
import re
from enum import Enum
from importlib import import_module
from pathlib import Path

import click

import kdecore
from kdecore.cli import main

PIN = Path(__file__).with_suffix(".txt")
_INNER = ("study.estimands", "study.estimators", "study.lower_bounds", "study.models")
MODULES = ["kdecore", *(f"kdecore.{name}" for name in sorted([*kdecore._MODULES, *_INNER]))]


def signature(function):
    """Names, kinds and defaults. Annotations are free to change."""
    parameters = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return re.sub(r"<(?:function|class) '?([\w.]+)[^>]*>", r"\1", str(inspect.Signature(bare)))


def members(cls):
    """The methods and attributes that a class has from this package."""
    ours = [base for base in cls.__mro__ if base.__module__.startswith("kdecore")]
    names = {name for base in ours for name in (*vars(base), *inspect.get_annotations(base))}
    added_by_sklearn = re.compile(r"set_\w+_request")
    for name in sorted(names):
        if not name.startswith("_") and not added_by_sklearn.fullmatch(name):
            member = getattr(cls, name, None)
            if inspect.isroutine(member) and not hasattr(member, "attrname"):
                yield name + signature(member)
            else:
                yield name


def entries(module):
    """Each public name as its heading and its members."""
    for name in sorted(import_module(module).__all__):
        thing = getattr(import_module(module), name)
        if not inspect.isclass(thing):
            yield name + (signature(thing) if callable(thing) else ""), []
            continue
        is_protocol = getattr(thing, "_is_protocol", False)
        constructed = not (is_protocol or issubclass(thing, Exception | Enum))
        yield name + (signature(thing) if constructed else ""), list(members(thing))


def flags():
    context = click.Context(main)
    for name in main.list_commands(context):
        for parameter in main.get_command(context, name).params:
            for flag in (*parameter.opts, *parameter.secondary_opts):
                yield f"kdecore {name} {flag}"


def pinned_lines():
    lines = []
    for module in MODULES:
        for heading, inside in entries(module):
            lines.append(f"{module}.{heading}")
            lines += [f"{module}.{heading.partition('(')[0]}.{member}" for member in inside]
    return [*lines, *sorted(flags())]


if __name__ == "__main__":
    PIN.write_text("\n".join(pinned_lines()) + "\n", encoding="utf-8")
