"""Coresets of data that do not fit in memory: streams, merges and Dask collections."""

from kdecore._utils.pickles import former_module
from kdecore.streaming.density import KDEAccumulator
from kdecore.streaming.error_budget import Spent
from kdecore.streaming.losses import LossAccumulator
from kdecore.streaming.merge_reduce import Node, Rows, Tree
from kdecore.streaming.passes import compress_stream, coreset_stream

__all__ = ["KDEAccumulator", "LossAccumulator", "compress_stream", "coreset_stream"]

former_module(f"{__name__}.spending", Spent=Spent)
former_module(f"{__name__}.tree", Node=Node, Rows=Rows, Tree=Tree)
