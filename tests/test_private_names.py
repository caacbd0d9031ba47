"""No package of the library uses a private attribute that belongs to another."""

import ast
import re
from collections import defaultdict
from pathlib import Path

import kdecore

PRIVATE = re.compile(r"_[a-z]")
OF_OTHER_LIBRARIES = {("_utils", "_cache")}  # Numba's dispatchers have this attribute too.


def defined_names(tree):
    """The names that a module's classes define, in their bodies or by assigning to `self`."""
    for node in ast.walk(tree):
        if isinstance(node, ast.ClassDef):
            for statement in node.body:
                if isinstance(statement, ast.FunctionDef):
                    yield statement.name
                elif isinstance(statement, ast.AnnAssign):
                    yield ast.unparse(statement.target)
                elif isinstance(statement, ast.Assign):
                    yield from map(ast.unparse, statement.targets)
        elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
            is_own = ast.unparse(node.value) == "self"
            if is_own:
                yield node.attr


def used_names(tree):
    """The attributes that a module uses, after a dot or through `getattr` and `hasattr`."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute):
            yield node.attr
        elif isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("getattr", "hasattr"):
            yield str(getattr(node.args[1], "value", ""))


def trespasses(sources):
    """The (package, name) of each private attribute in use that only other packages define.

    Types are not inferred, so a name that the using package also defines is taken to be its own.
    """
    owners = defaultdict(set)
    uses = set()
    for package, source in sources:
        tree = ast.parse(source)
        for name in defined_names(tree):
            owners[name].add(package)
        uses |= {(package, name) for name in used_names(tree) if PRIVATE.match(name)}
    return {(user, name) for user, name in uses if owners[name] and user not in owners[name]}


def test_each_package_keeps_to_its_own_private_attributes():
    """To mend a failure, give the owning package a function or a method for the purpose."""
    root = Path(kdecore.__file__).parent
    sources = [
        (path.relative_to(root).parts[0], path.read_text(encoding="utf-8"))
        for path in root.rglob("*.py")
    ]
    assert trespasses(sources) - OF_OTHER_LIBRARIES == set()


def test_a_use_from_another_package_is_found():
    sources = [
        ("owner", "class A:\n  _x: int\n  def _f(self): self._y = self._x"),
        ("user", "a._x, a._f(), getattr(a, '_y'), row._replace()"),
    ]
    assert trespasses(sources) == {("user", "_x"), ("user", "_f"), ("user", "_y")}
