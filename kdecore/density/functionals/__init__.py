"""What can be asked of an estimate, beyond its values."""

from kdecore.density.functionals.methods import Functionals

__all__ = ["Functionals"]
