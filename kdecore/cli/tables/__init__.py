"""Reading tables.

`source.Source` gives the chosen columns of one or more files, and `chunks` streams them. Each kind
of file is a `formats.TableFile`, which one library reads: text and Parquet by Arrow,
workbooks by pandas, .npy by NumPy and LIBSVM by scikit-learn.
`delimiters` and `layout` find the table in a text file, and `non_data`, `totals` and `weights` find
the rows and columns that are not points. `selection` checks the cells.

This module loads no library, so that `--help` is quick.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Reading:
    """How to read a table. None leaves the choice to the file's own contents."""

    delimiter: str | None = None
    decimal: str = "."
    encoding: str | None = None
    skip: int | None = None
    header: bool | None = None
    drop_missing: bool = False
    totals: bool | None = None
    sheet: str | None = None
