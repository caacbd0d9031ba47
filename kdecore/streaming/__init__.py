"""Coresets of data that do not fit in memory: streams, merges and Dask collections."""

from kdecore.streaming.accumulators.density import KDEAccumulator
from kdecore.streaming.accumulators.losses import LossAccumulator
from kdecore.streaming.compression import compress_stream
from kdecore.streaming.coresets import coreset_stream

__all__ = ["KDEAccumulator", "LossAccumulator", "compress_stream", "coreset_stream"]
