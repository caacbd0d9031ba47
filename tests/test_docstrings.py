"""Every public docstring follows numpydoc, and every example runs as it is written."""

import doctest
import inspect
import pkgutil
from enum import Enum
from functools import cached_property
from importlib import import_module

import matplotlib.pyplot as plt
import pytest
from numpydoc.validate import validate

import kdecore
from tests import public_api

# A summary may stand beside the quotes, and needs no further paragraph and no "See Also".
OPTIONAL = {"GL01", "ES01", "SA01"}


def documented_names():
    """Each public function and class, and each method or property where it is documented.

    An override may inherit its docstring, as `help` and Sphinx show it.
    """
    for module in public_api.MODULES:
        for name in import_module(module).__all__:
            yield f"{module}.{name}"
            cls = getattr(import_module(module), name)
            for member in public_api.members(cls) if inspect.isclass(cls) else ():
                member = member.partition("(")[0]
                owners = [base for base in cls.__mro__ if is_code(vars(base).get(member))]
                if owners and not is_field(cls, member):
                    owner = next((b for b in owners if vars(b)[member].__doc__), owners[0])
                    yield f"{owner.__module__}.{owner.__qualname__}.{member}"


def is_code(member):
    return inspect.isroutine(member) or isinstance(member, property)


def is_field(cls, name):
    return name in getattr(cls, "__dataclass_fields__", ()) or name in getattr(cls, "_fields", ())


@pytest.mark.parametrize("name", sorted(set(documented_names())))
def test_a_public_docstring_follows_numpydoc(name):
    thing, optional = pkgutil.resolve_name(name), set(OPTIONAL)
    if isinstance(thing, property | cached_property):
        optional |= {"EX01", "RT01"}
    if getattr(thing, "_is_protocol", False):
        optional |= {"PR01"}  # typing gives a protocol the parameters *args and **kwargs
    if inspect.isclass(thing) and issubclass(thing, Enum):
        optional |= {"PR01"}  # its signature is that of the standard library's factory
    assert [error for error in validate(name)["errors"] if error[0] not in optional] == []


def examples():
    """With no names given to them, so that each can be pasted into a new interpreter."""
    names = [found.name for found in pkgutil.walk_packages(kdecore.__path__, "kdecore.")]
    for module in map(import_module, ["kdecore", *names]):
        yield from (
            test for test in doctest.DocTestFinder().find(module, globs={}) if test.examples
        )


@pytest.mark.parametrize("example", list(examples()), ids=lambda example: example.name)
def test_an_example_gives_its_output(example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    report = []
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.NORMALIZE_WHITESPACE)
    failed, _ = runner.run(example, out=report.append)
    plt.close("all")
    assert not failed, "".join(report)
