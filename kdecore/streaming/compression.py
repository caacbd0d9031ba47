"""`compress_stream`: one pass over a stream, after another if a rule must measure it first."""

from functools import partial
from typing import Any

from numpy.typing import ArrayLike

from kdecore._utils.validation import Seed
from kdecore.compression import KDECoreset
from kdecore.density.bandwidth import Minimax, Variable
from kdecore.density.bandwidth.variable import DEFAULT_WIDENING, as_variable
from kdecore.density.domains import depends_on_data, variable_start
from kdecore.kernels import Kernel
from kdecore.methods.protocol import Method
from kdecore.streaming.accumulators.density import KDEAccumulator
from kdecore.streaming.first_pass import repeat
from kdecore.streaming.sample_pass import SamplePass, can_be_streamed
from kdecore.streaming.sources import as_source


def compress_stream(
    chunks: Any,
    *,
    bandwidth: ArrayLike | str | Minimax | Variable | None = None,
    size: int | None = None,
    tol: float | str | None = None,
    norm: str = "l2",
    floor: float | None = None,
    method: str | Method = "adaptive",
    kernel: str | Kernel = "gaussian",
    weights: Any = None,
    counts: bool = False,
    covariance: ArrayLike | str | None = None,
    bounds: Any = None,
    domain: Any = None,
    buffer: int | None = None,
    rng: Seed = None,
) -> KDECoreset:
    """Make a coreset of the KDE of points that do not fit in memory.

    Parameters
    ----------
    chunks : iterable, array or Dask collection
        An iterable of arrays or data frames, or of tuples `(points, weights)`; or one large array,
        such as a memory map; or a Dask array, a Dask data frame or a list of `dask.delayed` chunks,
        which are reduced on the current Dask scheduler.
    bandwidth : float, array_like, "auto", "scott", Minimax or Variable, default "auto"
        As for `kdecore.KDE`. A rule costs an extra pass, so it needs chunks that can be read twice.
        The other rules need all the points at once.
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
    weights : array_like or Dask collection, optional
        Beside one array or Dask collection: a weight for each row.
    counts : bool
        Whether the weights are numbers of observations, for a bandwidth rule and for "noise".
    covariance : array_like, "scott" or "plug-in", optional
        The kernel's covariance matrix, in place of `bandwidth`.
    bounds : sequence or dict, optional
        The limits at which the estimate is reflected, as for `kdecore.KDE`.
    domain : optional
        Where the data live, as for `kdecore.KDE`.
    buffer : int, optional
        The number of rows to gather before reducing them to a quarter as many. The default is
        2**18 or 256 times `size`, whichever is more, and less for wide rows.
    rng : int or numpy.random.Generator, optional
        The seed, or the source of randomness.

    Returns
    -------
    KDECoreset
        Its indices number the rows of the whole stream, and its error is against the whole stream's
        KDE: proved for the Gaussian and flat-top kernels in d ≤ 3, else estimated.

    Notes
    -----
    The rows pass through a merge-and-reduce tree [1]_, and `kdecore.compress` chooses from its
    root. If the inner nodes' error bounds sum to a, and the coreset's against the root is b, both
    relative to the root's KDE, then the bound that is reported is (a + b) / (1 - a).

    On a line and in the plane, under the Gaussian kernel, most rows of a long stream are only added
    to sums on a lattice, from which the tree's rows are reweighted. That error is part of a.

    The extra pass keeps a sample. For "auto" it is the one that `kdecore.KDE` would read, so the
    two choose one bandwidth. Otherwise it has 131,072 rows, and its bandwidth is scaled to the
    stream's size. A `Variable` takes its factors from the root of the tree, and its error is an
    estimate.

    References
    ----------
    .. [1] Tukan, Maalouf and Feldman (2020), "Coresets for near-convex functions", NeurIPS,
       Algorithm 2.

    Examples
    --------
    >>> import numpy as np
    >>> from kdecore.streaming import compress_stream
    >>> chunks = (np.random.default_rng(seed).normal(size=10_000) for seed in range(5))
    >>> core = compress_stream(chunks, bandwidth=0.2, tol=1e-3, buffer=2**14, rng=0)
    >>> core.n, core.size < 60, core.error.l2 <= 1e-3, core.error.certified
    (50000, True, True, True)
    """
    source = as_source(chunks, weights)
    accumulator = partial(
        KDEAccumulator,
        size=size,
        tol=tol,
        norm=norm,
        floor=floor,
        method=method,
        kernel=kernel,
        counts=counts,
        bounds=bounds,
        buffer=buffer,
    )
    variable = as_variable(bandwidth)
    start = _global_bandwidth(bandwidth, covariance, domain)
    has_rule = isinstance(start, str | Minimax) or isinstance(covariance, str | Minimax)
    if has_rule and not source.repeatable:
        raise ValueError(
            "a rule for the bandwidth reads the chunks twice, and these can be read only once; "
            "give a list, an array or a Dask collection, or give the bandwidth as a number"
        )
    fits_domain = depends_on_data(domain) and source.repeatable
    if not (has_rule or fits_domain):
        given: dict[str, Any] = {"bandwidth": bandwidth, "covariance": covariance, "domain": domain}
        return source.feed(accumulator(**given, rng=rng))._last_result()

    # A trial with 1 in place of each rule refuses bad options before the long first pass.
    accumulator(
        bandwidth=None if start is None else 1.0, covariance=None if covariance is None else 1.0
    )
    first = SamplePass(start, covariance, domain).after(source)
    found = first.smoothing(counts, kernel, bounds)
    if variable:
        widening = DEFAULT_WIDENING if variable.bandwidth is None else 1
        found["bandwidth"] = Variable(found["bandwidth"] * widening, factors=variable.factors)
    return repeat(source, first, accumulator(**found, rng=rng))._last_result()


def _global_bandwidth(bandwidth: Any, covariance: Any, domain: Any) -> Any:
    """The numbers or the rule for the bandwidth that all rows share, with defaults filled in."""
    variable = as_variable(bandwidth)
    if variable and variable.bandwidth is None:
        return variable_start(domain)
    if bandwidth is None and covariance is None:
        return "auto"
    chosen = variable.bandwidth if variable else bandwidth
    if isinstance(chosen, str | Minimax) and not can_be_streamed(chosen):
        raise ValueError(
            f"the rule {chosen!r} needs all the points at once; for a stream, use 'auto', 'scott' "
            "or 'minimax:BETA', or give the bandwidth as a number"
        )
    return chosen
