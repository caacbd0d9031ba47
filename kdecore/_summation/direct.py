"""Kernel sums pair by pair, skipping the k-d leaves beyond the cutoff radius."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from kdecore._summation import pair_loops
from kdecore._summation.exponents import NO_TILES, TRUSTED_SPREAD, Tiles, tiles_of
from kdecore._summation.log_sums import log_sums, log_tree_of
from kdecore._summation.profiles import Profile
from kdecore._summation.tree import Reach, Tree, tree_of
from kdecore._utils.boxes import spaced_rows
from kdecore._utils.kdtree import kd_order, leaf_starts
from kdecore._utils.progress import progress_bar
from kdecore._utils.threads import blocks, thread_map
from kdecore._utils.validation import Array

_LARGEST_LEAF = 512
_SMALLEST_LEAF = 64
_FEW_LEAVES = 64
"""Leaves shrink until there are this many. With more leaves, the targets are sorted too."""
_FEW_TARGETS = 256
"""More targets than this repay sorting the sources, however many those are."""
_SMALL_BLOCK = 48
"""Targets that walk the tree together."""
_LARGE_BLOCK = 192
"""With long rows a leaf overflows the cache, so more targets share each reading of it."""
_LONG_ROW_AXES = 32
"""Rows with at least this many axes count as long."""
_SHORT_AXIS = 10.0
"""In bandwidths. Cutting such an axis puts hardly any source beyond a cutoff radius."""
_LEAST_TARGETS_FOR_TILES = 12
_PAIRS_PER_TASK = 2**23

# Costs are in nanoseconds.
_SORT_COST = 250.0
"""For each row that is put in k-d order."""
_SAMPLING_COST = 5e4
"""The cost of estimating the share of the pairs that are within the cutoff."""
_COPY_COST = 5
"""For each coordinate of a source."""
_SAMPLED_SOURCES = 61
_SAMPLED_TARGETS = 48


def _pair_cost(profile: Profile, dim: int) -> float:
    """The nanoseconds that the term of one source at one target takes."""
    return 4.0 * dim if profile.is_tabulated else 0.6 + 0.15 * dim


@dataclass(eq=False)
class _Layout:
    """The sources in one order: their tree, and its tiles once they are needed."""

    tree: Tree
    rates: Array

    @cached_property
    def tiles(self) -> Tiles:
        return tiles_of(self.tree.columns, self.tree.starts, self.rates)


@dataclass(eq=False)
class DirectSum:
    """Σ_j w_j Π_a p((t_a - s_ja) / scale_a), directly.

    Differences are taken before scaling, so a large offset costs no accuracy. If the sum is to be
    `reused`, its sources go into a tree even for a few targets. A `leaf_size` overrides the usual
    number of sources in a leaf.
    """

    profile: Profile
    sources: Array
    weights: Array
    scale: Array
    reused: bool = False
    leaf_size: int | None = None

    def cost(self, targets: Array, cutoff: float) -> float:
        """An estimate of the time that `at` would take, in nanoseconds."""
        n, dim = self.sources.shape
        m = len(targets)
        pair_cost = _pair_cost(self.profile, dim)
        copying_cost = _COPY_COST * dim
        all_pairs_cost = n * (m * pair_cost + copying_cost)
        if all_pairs_cost < _SAMPLING_COST or not self._sorts(m):
            return all_pairs_cost
        # The first source is skipped, since it may be the first target too.
        some_sources = spaced_rows(self.sources, _SAMPLED_SOURCES)[1:]
        some_targets = spaced_rows(targets, _SAMPLED_TARGETS)
        gaps = np.abs(some_targets[:, None] - some_sources)
        near_share = float((gaps <= cutoff * self.scale).all(axis=2).mean())
        in_boundary_leaves = dim * (self._leaf_size + _SMALLEST_LEAF)
        visited = min(n, near_share * n + in_boundary_leaves)
        sorted_rows = m if self.reused else n + m
        return m * visited * pair_cost + _SORT_COST * sorted_rows

    def at(self, targets: Array, cutoff: float) -> Array:
        """The sums, leaving out only sources that are farther than `cutoff`."""
        m = len(targets)
        # Neighbouring targets share a walk through the tree, which pays if it has many leaves.
        if not self._sorts(m) or len(self.tree_for(m).starts) <= _FEW_LEAVES:
            return self._at(targets, cutoff)
        order, _ = kd_order(targets, _SMALL_BLOCK, self.scale)
        sums = np.empty(m)
        sums[order] = self._at(targets[order], cutoff)
        return sums

    def log_at(self, targets: Array) -> Array:
        """The logarithm of the sums, for a Gaussian or Laplace profile, without underflow."""
        m = len(targets)
        rates = self.profile.rate / self.scale
        tree = log_tree_of(self.tree_for(m), self._tiles_for(m), rates, self.profile.is_gaussian)
        targets = np.array(targets, order="C")
        logs = np.empty(m)

        def fill(task: slice) -> None:
            log_sums(tree, self._block_size, targets[task], logs[task])

        thread_map(fill, blocks(m, self._targets_per_task))
        return logs

    def tree_for(self, target_count: int) -> Tree:
        """The sources' tree. It is in k-d order only if so many targets repay the sorting."""
        return self._layout_for(target_count).tree

    def _at(self, targets: Array, cutoff: float) -> Array:
        m = len(targets)
        sums = np.zeros(m)
        add_sums = self._loop_for(m, cutoff)
        if m <= self._targets_per_task:
            add_sums(targets, sums)
            return sums
        with progress_bar("summing kernels", m, "point") as bar:

            def add(task: slice) -> None:
                add_sums(targets[task], sums[task])
                bar.update(task.stop - task.start)

            thread_map(add, blocks(m, self._targets_per_task))
        return sums

    def _loop_for(self, target_count: int, cutoff: float) -> Callable[[Array, Array], None]:
        """The compiled loop for this profile, with all its arguments but the targets and sums."""
        loop: Callable[..., None]
        if self.profile.is_gaussian and len(self.scale) <= 3:
            loop = pair_loops.add_gaussians
        elif self.profile.decays:
            loop = partial(pair_loops.add_exponentials, self._tiles_for(target_count))
        else:
            loop = pair_loops.add_products
        reach = Reach(self._inverse_scale, float(cutoff), is_ball=self.profile.is_gaussian)
        tree = self.tree_for(target_count)
        return partial(loop, self.profile.packed, tree, reach, self._block_size)

    def _sorts(self, target_count: int) -> bool:
        """Whether to put the sources in k-d order for so many targets."""
        n = len(self.sources)
        if n <= 2 * self._leaf_size:
            return False
        has_many_targets = target_count > min(_FEW_TARGETS, n // 8)
        is_repaid = self.reused or has_many_targets
        return is_repaid and not self._is_compact

    @cached_property
    def _is_compact(self) -> bool:
        """Whether the sources have many axes, and are so close that sorting would gain nothing.

        No leaf could then be skipped, and the tiles of `exponents.py` are accurate unsorted.
        """
        if not self._has_long_rows or not self.profile.is_gaussian:
            return False
        sample = spaced_rows(self.sources, 256)
        with np.errstate(over="ignore", invalid="ignore"):
            lengths = np.ptp(sample, axis=0) / self.scale
            scaled = (sample - sample.mean(axis=0)) * self._rates
            spread = np.square(scaled).sum(axis=1).max()
        return bool(lengths.max() <= _SHORT_AXIS and spread <= TRUSTED_SPREAD / 2)

    def _layout_for(self, target_count: int) -> _Layout:
        return self._sorted if self._sorts(target_count) else self._unsorted

    def _tiles_for(self, target_count: int) -> Tiles:
        has_tiles = self.profile.is_gaussian and len(self.scale) > 3
        if has_tiles and target_count >= _LEAST_TARGETS_FOR_TILES:
            return self._layout_for(target_count).tiles
        return NO_TILES

    @cached_property
    def _sorted(self) -> _Layout:
        order, starts = kd_order(self.sources, self._leaf_size, self.scale)
        return _Layout(tree_of(self.sources, self.weights, order, starts), self._rates)

    @cached_property
    def _unsorted(self) -> _Layout:
        order = np.arange(len(self.sources))
        starts = leaf_starts(len(self.sources), _LARGEST_LEAF)
        return _Layout(tree_of(self.sources, self.weights, order, starts), self._rates)

    @cached_property
    def _inverse_scale(self) -> Array:
        return 1 / self.scale

    @property
    def _rates(self) -> Array:
        return self._inverse_scale * self.profile.rate

    @cached_property
    def _leaf_size(self) -> int:
        n, dim = self.sources.shape
        if self.leaf_size is not None:
            return self.leaf_size
        if dim > 3:  # Few leaves can be skipped there, so small ones would gain nothing.
            return _LARGEST_LEAF
        return min(max(n // _FEW_LEAVES, _SMALLEST_LEAF), _LARGEST_LEAF)

    @property
    def _has_long_rows(self) -> bool:
        return len(self.scale) >= _LONG_ROW_AXES

    @property
    def _block_size(self) -> int:
        return _LARGE_BLOCK if self._has_long_rows else _SMALL_BLOCK

    @cached_property
    def _targets_per_task(self) -> int:
        pairs_per_block = self._block_size * len(self.sources)
        return max(_LARGE_BLOCK, self._block_size * (_PAIRS_PER_TASK // pairs_per_block))
