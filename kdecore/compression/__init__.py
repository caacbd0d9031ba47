"""`compress`, its result and its file."""

from kdecore.compression.result import KDECoreset, load
from kdecore.compression.selection import compress

__all__ = ["KDECoreset", "compress", "load"]
