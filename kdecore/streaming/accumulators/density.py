"""The accumulator of a KDE.

A full leaf meets one of three ends. It is spared, which means kept whole as candidates for the
coreset; or its rows are absorbed into the sums of a `lattice`; or it is reduced to a node.
"""

import ctypes
import math
import sys
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from kdecore import kernels, methods
from kdecore._utils.dask_partitions import computed
from kdecore._utils.frames import check_indexes
from kdecore._utils.threads import serial_blas
from kdecore._utils.validation import Indices, Seed, as_floats
from kdecore.compression import KDECoreset, compress
from kdecore.compression.goal import NOISE, NOISE_SHARE, Goal, as_goal
from kdecore.density.bandwidth import Minimax, Variable
from kdecore.density.bandwidth.variable import as_variable
from kdecore.density.certificate import RESOLUTION, Comparison
from kdecore.density.domains import as_domain, as_text, depends_on_data, stored_domain
from kdecore.density.estimator import KDE
from kdecore.kernels import Kernel
from kdecore.methods.protocol import Method
from kdecore.streaming import error_budget
from kdecore.streaming.accumulators.base import FOR_THE_ROOT, Accumulator
from kdecore.streaming.caratheodory import reduce_locally
from kdecore.streaming.chunks import Chunk, Tally
from kdecore.streaming.error_budget import NodeError
from kdecore.streaming.lattice.absorption import Absorbed, busiest_cells, widest_side
from kdecore.streaming.merge_reduce import Node, Rows, Tree

_SMOOTHING = ("bandwidth", "covariance", "kernel")
_PROVED_SHARE = 1 / 32
"""The share of `tol` that each level of the tree may use, where the levels' bounds add up."""
_ESTIMATED_SHARE = 1 / 8
"""The same for estimates, which add only in quadrature."""
_LEAST_SHARE_OF_WEIGHT = 1e-300
"""A lighter row is dropped, since its share could underflow to zero."""
_MOST_KEPT_SHARE = 0.75
"""A reduction that would keep more of the rows is not worth its error."""
_LEAST_LEAF_ROWS_PER_POINT = 128
"""With a smaller leaf for its `size`, the lattice's error might show beside the coreset's."""
_MOST_SPARED_ROWS = 3 * 2**18
"""This many early rows are kept as candidates for the coreset, since absorbed rows are lost."""


class KDEAccumulator(Accumulator):
    """Take the points of a KDE chunk by chunk, in little memory, and give its coreset.

    Parameters
    ----------
    bandwidth : float, array_like or Variable, optional
        Either this or `covariance` must be given, as numbers. So must a `Variable`'s own.
    size : int, optional
        The largest number of points to keep.
    tol : float or "noise", optional
        The largest error against the whole stream's KDE, in place of `size`. "noise" is a tenth of
        that estimate's sampling error.
    norm : {"l2", "sup", "relative"}
        The norm in which `tol` is measured, as for `kdecore.compress`.
    floor : float, optional
        The floor of the relative norm. The lower it is, the more rows are held in memory.
    method : str or Method
        How the final points are chosen, as for `kdecore.compress`.
    kernel : str or Kernel
        The kernel, as for `kdecore.KDE`.
    counts : bool
        Whether ``tol="noise"`` takes the weights as numbers of observations.
    covariance : array_like, optional
        The kernel's covariance matrix, in place of `bandwidth`.
    bounds : sequence or dict, optional
        The limits at which the estimate is reflected, as for `kdecore.KDE`.
    domain : optional
        Where the data live, as for `kdecore.KDE`. `HeavyTailed` needs its centre and its scale.
    buffer : int, optional
        The number of rows to gather before reducing them to a quarter as many. The default is
        2**18 or 256 times `size`, whichever is more, and less for wide rows.
    rng : int or numpy.random.Generator, optional
        The seed, or the source of randomness.

    See Also
    --------
    compress_stream : The same in one call, with the method's description.

    Examples
    --------
    >>> import numpy as np
    >>> from kdecore.streaming import KDEAccumulator
    >>> left, right = (KDEAccumulator(bandwidth=0.3, size=20, rng=seed) for seed in (0, 1))
    >>> left.update(np.linspace(-3, 0, 5000))
    KDEAccumulator(n=5,000, held=5,000)
    >>> core = left.merge(right.update(np.linspace(0, 3, 5000))).result()
    >>> core.n, core.error.l2 < 0.01
    (10000, True)
    """

    _kind = "kdecore KDE accumulator"
    _cost = NodeError
    _columns: tuple[str, ...] | None = None
    """The columns' labels. While the first chunk is being taken, the tally does not have them."""

    def __init__(
        self,
        *,
        bandwidth: ArrayLike | Variable | None = None,
        size: int | None = None,
        tol: float | str | None = None,
        norm: str = "l2",
        floor: float | None = None,
        method: str | Method = "adaptive",
        kernel: str | Kernel = "gaussian",
        counts: bool = False,
        covariance: ArrayLike | None = None,
        bounds: Any = None,
        domain: Any = None,
        buffer: int | None = None,
        rng: Seed = None,
    ) -> None:
        widths = _width_options(bandwidth, covariance)
        method = methods.resolve(method)
        goal = as_goal(size, tol, norm, floor, method)._asdict() | {"method": method}
        # Options that have no effect are left out, so that such a file stays at version 1.
        if goal["floor"] is None:
            del goal["floor"]
        if goal["tol"] == NOISE:
            goal["counts"] = bool(counts)
        smoothing = {"kernel": kernels.resolve(kernel), "bounds": bounds}
        if depends_on_data(domain):
            raise ValueError(
                "a stream needs HeavyTailed's centre and scale, as numbers; compress_stream can "
                "find them for chunks that can be read twice"
            )
        if domain is not None:
            smoothing["domain"] = as_text(domain)
        super().__init__({**widths, **goal, **smoothing}, buffer, rng)

    def update(self, points: ArrayLike, weights: ArrayLike | None = None) -> Self:
        """Take a copy of the next chunk. A bad chunk leaves the accumulator as it was.

        Parameters
        ----------
        points : array_like of shape (n, d) or (n,)
            The chunk's points. Data frames are matched by column name.
        weights : array_like of shape (n,), optional
            A weight for each row, on one scale for the whole stream. The default is 1.

        Returns
        -------
        KDEAccumulator
            This accumulator.

        Examples
        --------
        >>> import numpy as np
        >>> from kdecore.streaming import KDEAccumulator
        >>> accumulator = KDEAccumulator(bandwidth=0.3, size=20)
        >>> accumulator.update(np.arange(3.0)).update([5.0], weights=[7]).weight
        10.0
        """
        points, weights = computed((points, weights))
        check_indexes(points=points, weights=weights)
        return self._update(Chunk(points, None, weights))

    def result(self) -> KDECoreset:
        """Make the coreset of all the rows so far. More chunks may follow.

        Returns
        -------
        KDECoreset
            Its indices number the rows of the whole stream, and its error is against their KDE.

        Examples
        --------
        >>> import numpy as np
        >>> from kdecore.streaming import KDEAccumulator
        >>> accumulator = KDEAccumulator(bandwidth=0.3, tol=0.01, rng=0)
        >>> accumulator.update(np.linspace(0, 3, 1000)).result().error.l2 <= 0.01
        True
        """
        return self._coreset(*self._root_estimate())

    def _last_result(self) -> KDECoreset:
        """`result`, for an accumulator that will not be used again. It needs less memory."""
        root = self._root_estimate()
        self._tree = Tree()
        _release_freed_memory()
        return self._coreset(*root)

    def _root_estimate(self) -> tuple[KDE, Indices, NodeError, np.random.Generator]:
        """The KDE of all the rows held, their numbers, their error, and the root's generator."""
        rows, cost = self._root()
        self._columns = self._tally.columns
        return self._kde(rows), rows.index, cost, self._rng_for(rows, FOR_THE_ROOT)

    def _coreset(
        self, root: KDE, row_numbers: Indices, cost: NodeError, rng: np.random.Generator
    ) -> KDECoreset:
        size, tol, norm, floor = self._goal
        inner = error_budget.relative_error(root, cost.times(1 / self.weight), rng)
        if tol == NOISE:
            observations = self._tally.sample_size(self._options["counts"])
            tol = max(NOISE_SHARE * Comparison(root).sampling_error(observations), RESOLUTION)
        if tol is not None:
            tol = error_budget.remaining_tolerance(inner, tol, norm, floor)
        if tol is not None and tol <= 0:
            raise ValueError(
                f"the inner reductions have used up all of tol, with errors of {inner}; allow "
                "a larger tol, or stream again with a larger buffer"
            )
        method = self._options["method"]
        core = compress(root, size=size, tol=tol, norm=norm, floor=floor, method=method, rng=rng)
        error = error_budget.total_error(inner, core.error)
        return KDECoreset(row_numbers[core.indices], core.weights, core.kde, error, self.n)

    @property
    def _goal(self) -> Goal:
        return Goal._make(map(self._options.get, Goal._fields))

    @property
    def _format_version(self) -> int:
        if self._tree.absorbed is not None or self._tree.spared is not None:
            return 3
        has_new_smoothing = "domain" in self._options or as_variable(self._options["bandwidth"])
        has_new_goal = self._goal.tol == NOISE or self._goal.floor is not None
        return 2 if has_new_smoothing or has_new_goal else 1

    @property
    def _fixed_tolerance(self) -> float:
        """A numeric `tol` as a share of the KDE's norm, or infinity if there is none."""
        _, tol, _, floor = self._goal
        if tol is None:
            return math.inf
        return tol if floor is None else tol * floor

    def _inner_tolerance(self, rows: Rows, norm: float) -> float:
        """The tolerance as a share of these rows' `norm`, which is in units of one kernel's."""
        if self._goal.tol != NOISE:
            return self._fixed_tolerance
        observations = rows.index[-1] + 1
        if self._options["counts"]:
            observations = max(observations, rows.weights.sum())
        # The KDE of n observations has the relative variance (1 / norm² - 1) / n.
        sampling_error = math.sqrt(max(norm**-2 - 1, 0) / observations)
        # The final number of rows is unknown. Errors that fall with the root of the number so far
        # add up to twice what the final one would allow.
        return NOISE_SHARE / 2 * sampling_error

    def _kde(self, rows: Rows) -> KDE:
        smoothing: dict[str, Any] = {name: self._options.get(name) for name in _SMOOTHING}
        bounds = self._options["bounds"]
        # The rows were checked as they came, so a stored domain, which checks less, will do.
        domain = stored_domain(bounds, rows.X.shape[1], self._options.get("domain"), self._columns)
        return KDE(rows.X, weights=rows.weights, columns=self._columns, bounds=domain, **smoothing)

    def _check(self, tally: Tally, rows: Rows | None = None) -> None:
        self._columns = tally.columns
        if rows is None:
            return
        bounds = self._options["bounds"]
        domain = as_domain(bounds, rows.X.shape[1], self._options.get("domain"), tally.columns)
        domain.check(rows.X, rows.weights)
        is_first_with_weight = self.weight == 0 and tally.weight > 0
        if is_first_with_weight:
            # An estimate of one row refuses a bandwidth that does not suit the columns.
            self._kde(rows.take([np.argmax(rows.weights)]))

    def _make_room(self, tree: Tree) -> None:
        """Spare the leaf, or let the lattice absorb most of it, or else reduce it."""
        leaf_size = tree.pending_count
        if self._suits_lattice(tree):
            if self._may_spare(tree):
                tree.spare_leaf()
                return
            if tree.absorbed is None:
                tree.absorbed = self._empty_lattice(tree)
        if tree.absorbed is not None:
            tree.absorbed, refused = tree.absorbed.taking(tree.pending)
            tree.set_pending([refused])
        if tree.pending_count > leaf_size // 2:
            # A new node changes the held rows, so the lattice's sums go into their weights first.
            tree.buckets = self._settled(tree).buckets
            tree.absorbed = None
            tree.close_leaf(self._reduced)

    def _suits_lattice(self, tree: Tree) -> bool:
        """Whether this is a plain Gaussian KDE in one or two dimensions, with a large leaf."""
        options = self._options
        in_free_space = options["bounds"] is None and "domain" not in options
        return (
            tree.pending[0].X.shape[1] <= 2
            and in_free_space
            and options["kernel"] == kernels.Gaussian()
            and not as_variable(options["bandwidth"])
            and options["tol"] != NOISE
            and tree.pending_count >= _LEAST_LEAF_ROWS_PER_POINT * self._size
        )

    def _may_spare(self, tree: Tree) -> bool:
        """Whether the leaf may be kept whole."""
        # A user who gives `buffer` wants little memory. One partition gives enough candidates.
        is_first_partition = self._first_chunk == 0
        is_allowed = self._options["buffer"] is None and is_first_partition
        return is_allowed and sum(map(len, tree.unreduced())) <= _MOST_SPARED_ROWS

    def _empty_lattice(self, tree: Tree) -> Absorbed | None:
        """A lattice over the tree's nodes, or None if it could absorb little of the leaf."""
        if not tree.buckets:
            return None
        peak_factor = error_budget.PEAK_FACTORS[self._goal.norm]
        widest = widest_side(_PROVED_SHARE * self._fixed_tolerance / peak_factor)
        held = tree.reduced_rows()
        cells = busiest_cells(self._kde(held), self._node_size(held), widest)
        if cells is None:
            return None
        # Little of a sorted stream lies where earlier rows did.
        inside = sum(cells.count_inside(part.X) for part in tree.pending)
        if inside < tree.pending_count // 2:
            return None
        return Absorbed.over(cells, held)

    def _settled(self, tree: Tree) -> Tree:
        """A copy of the tree whose nodes have the weight and the error of the absorbed rows."""
        settled = tree.copy()
        settled.absorbed = None
        if tree.absorbed is None or tree.absorbed.count == 0:
            return settled
        held = tree.reduced_rows()
        with serial_blas():
            weights, error = tree.absorbed.reweighting(self._kde(held))
        for level, (rows, cost) in tree.buckets.items():
            positions_in_held = np.searchsorted(held.index, rows.index)
            reweighted = replace(rows, weights=weights[positions_in_held])
            # Costs are only ever added up, so one node may carry the whole error.
            total = cost.plus(error) if level == max(tree.buckets) else cost
            settled.buckets[level] = Node(reweighted.of_positive_weight(), total)
        return settled

    def _reduce(self, node: Node, target: int, rng: np.random.Generator) -> Node:
        rows = node.rows
        total = float(rows.weights.sum())
        if rows.weights.min() / total < _LEAST_SHARE_OF_WEIGHT:
            rows = rows.take(np.flatnonzero(rows.weights / total >= _LEAST_SHARE_OF_WEIGHT))
        kde = self._kde(rows)
        problem = error_budget.strictest_problem(kde)
        norm = error_budget.estimated_norm(problem, rng)
        share = _PROVED_SHARE if Comparison(kde).certified else _ESTIMATED_SHARE
        allowed = share * self._inner_tolerance(rows, norm) * norm
        while True:
            reduction = reduce_locally(problem.points, problem.weights, target, rng)
            estimate = error_budget.estimated_error(problem, reduction, rng)
            if estimate * error_budget.PEAK_FACTORS[self._options["norm"]] <= allowed:
                break
            target *= 2
            if target > _MOST_KEPT_SHARE * len(rows):
                return node
        cost = error_budget.reweighting_error(kde, reduction.weights, estimate, norm).times(total)
        weights = reduction.weights * total
        kept = np.flatnonzero(weights)
        return Node(rows.take(kept, weights[kept]), node.cost.plus(cost))


def _release_freed_memory() -> None:
    """Give the C library's free memory back to the system, where it offers that.

    The threads of `compress` allocate apart, so they could not reuse what a long stream has freed.
    """
    if sys.platform == "linux":
        with suppress(AttributeError):  # Only glibc has it.
            ctypes.CDLL(None).malloc_trim(0)


def _width_options(bandwidth: Any, covariance: Any) -> dict[str, Any]:
    """The options `bandwidth` and `covariance`, as plain values of which one is None."""
    variable = as_variable(bandwidth)
    widths = {"bandwidth": variable.bandwidth if variable else bandwidth, "covariance": covariance}
    given = [name for name, value in widths.items() if value is not None]
    if len(given) != 1 or isinstance(widths[given[0]], str | Minimax):
        raise ValueError(
            "a stream needs either bandwidth or covariance, as numbers; compress_stream can "
            "apply a rule to chunks that can be read twice"
        )
    [name] = given
    widths[name] = as_floats(widths[name], name).tolist()
    if variable:
        widths["bandwidth"] = _as_text(variable)
    return widths


def _as_text(variable: Variable) -> str:
    if variable.factors is not None or variable.bandwidth is None:
        raise ValueError(
            "a stream takes a Variable with a global bandwidth alone, such as Variable(0.2); "
            "leave out factors and covariance"
        )
    numbers = as_floats(variable.bandwidth, "bandwidth").ravel().tolist()
    return "variable:" + ",".join(map(repr, numbers))
