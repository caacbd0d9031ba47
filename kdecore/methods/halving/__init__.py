"""Equal weights by repeated halving, with signs of low discrepancy."""

from kdecore.methods.halving.method import Halving

__all__ = ["Halving"]
