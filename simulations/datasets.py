"""The near-convex paper's data sets, in their published formats, and its preprocessing."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse


class Dataset(NamedTuple):
    """Distinct rows with their counts as weights: the same losses and samples, in less time."""

    X: Any
    y: Any
    weights: Any


class Source(NamedTuple):
    """The names that a data set's file may have, its reader, and its credit."""

    files: tuple[str, ...]
    read: Callable[[Path], tuple[Any, Any]]
    credit: str


def _read_table(path: Path, columns: int, separator: str = ",") -> tuple[Any, Any]:
    """Features, then the label. A copy may have gained a header."""
    table = pd.read_csv(path, sep=separator, header=None, dtype=str)
    if pd.to_numeric(table.iloc[0], errors="coerce").isna().all():
        table = table.iloc[1:]
    if table.shape[1] != columns:
        raise ValueError(f"{path} should have {columns} columns, not {table.shape[1]}")
    values = table.to_numpy(np.float64)
    return values[:, :-1], values[:, -1]


def _read_skin(path: Path) -> tuple[Any, Any]:
    return _read_table(path, 4, "," if path.suffix == ".csv" else r"\s+")


def _read_road(path: Path) -> tuple[Any, Any]:
    """Altitude from longitude and latitude. The first column only identifies the road."""
    X, y = _read_table(path, 4)
    return X[:, 1:], y


def _read_libsvm(path: Path, columns: int) -> tuple[Any, Any]:
    from sklearn.datasets import load_svmlight_file

    X, y = load_svmlight_file(str(path), n_features=columns, zero_based=False)
    return X.toarray(), y


SOURCES = {
    "htru2": Source(
        ("HTRU_2.csv",),
        partial(_read_table, columns=9),
        "Lyon et al. 2016, UCI doi:10.24432/C5DK6R; CC BY 4.0",
    ),
    "skin": Source(
        ("Skin_NonSkin.txt", "skin.csv"),
        _read_skin,
        "Bhatt and Dhall, UCI doi:10.24432/C5T30C; CC BY 4.0",
    ),
    "cod_rna": Source(
        ("cod-rna", "cod-rna.txt"), partial(_read_libsvm, columns=8), "cod-rna, from LIBSVM Data"
    ),
    "w8a": Source(("w8a", "w8a.txt"), partial(_read_libsvm, columns=300), "w8a, from LIBSVM Data"),
    "road": Source(("3D_spatial_network.txt",), _read_road, "3D Road Network, from UCI"),
}

BUNDLED = "randhie"
BUNDLED_CREDIT = "RAND Health Insurance Experiment, as shipped with statsmodels; public domain"


def find(folder: Path) -> dict[str, Path]:
    """The file of each of the paper's data sets that `folder` holds."""
    candidates = [(name, folder / file) for name in SOURCES for file in SOURCES[name].files]
    found = {name: path for name, path in candidates if path.is_file()}
    if not found:
        names = ", ".join(path.name for _, path in candidates)
        raise ValueError(f"{folder} holds none of the study's data sets: {names}")
    return found


def read_bundled() -> tuple[Any, Any]:
    """20,190 person-years, labelled by whether they had two or more visits to a doctor."""
    from statsmodels.datasets import randhie

    table = randhie.load_pandas().data
    visits, illness = table.pop("mdvis"), table.pop("disea")
    # The last feature is the one that the regressions predict.
    return np.column_stack([table, illness]), (visits > 1).to_numpy(np.float64)


def for_classification(X: Any, y: Any) -> Dataset:
    """Standardised features, scaled to a largest norm of 1 (the paper's appendix G)."""
    # The intercept absorbs any shift, so mostly zero features may skip centring and stay sparse.
    X, mostly_zero = X / _spread(X), np.count_nonzero(X) < X.size / 10
    centred = X - X.mean(axis=0)
    data = _distinct((X if mostly_zero else centred) / np.linalg.norm(centred, axis=1).max(), y)
    return data._replace(X=sparse.csr_array(data.X)) if mostly_zero else data


def standardised(X: Any, y: Any) -> Dataset:
    return _distinct((X - X.mean(axis=0)) / _spread(X), y)


def for_regression(X: Any, y: Any) -> Dataset:
    """Standardised features and target."""
    return standardised(X, (y - y.mean()) / _spread(y))


def _spread(values: Any) -> Any:
    deviations = values.std(axis=0)
    return np.where(deviations > 0, deviations, 1)


def _distinct(X: Any, y: Any) -> Dataset:
    """In order of first appearance: sorting the rows would flatter stratified sampling."""
    _, first, counts = np.unique(
        np.column_stack([X, y]), axis=0, return_index=True, return_counts=True
    )
    order = np.argsort(first)
    return Dataset(X[first[order]], y[first[order]], counts[order].astype(np.float64))
