"""A pickle names each class by its module, so a class that moves must leave its old name."""

import sys
from types import ModuleType


def former_module(name: str, **classes: type) -> None:
    """Let pickles find these classes in a module that is gone. Its parent package calls this."""
    sys.modules[name] = module = ModuleType(name)
    vars(module).update(classes)
