"""`compress`, its result and its file."""

from kdecore.compression.result import KDECoreset, load
from kdecore.compression.selection import check_request, compress

__all__ = ["KDECoreset", "check_request", "compress", "load"]
