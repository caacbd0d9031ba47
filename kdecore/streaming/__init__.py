"""Coresets of data that do not fit in memory: streams, merges and Dask collections."""

from kdecore._utils.pickles import former_module
from kdecore.streaming.accumulators.density import KDEAccumulator
from kdecore.streaming.accumulators.losses import LossAccumulator
from kdecore.streaming.coresets import compress_stream, coreset_stream
from kdecore.streaming.error_budget import NodeError
from kdecore.streaming.merge_reduce import Node, Rows, Tree

__all__ = ["KDEAccumulator", "LossAccumulator", "compress_stream", "coreset_stream"]

former_module(f"{__name__}.density", KDEAccumulator=KDEAccumulator)
former_module(f"{__name__}.losses", LossAccumulator=LossAccumulator)
former_module(f"{__name__}.spending", Spent=NodeError)
former_module(f"{__name__}.tree", Node=Node, Rows=Rows, Tree=Tree)
