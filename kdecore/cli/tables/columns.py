"""Finding a column by its name or its number."""

import re
import unicodedata

from kdecore.cli.tables.formats import TableFile


def heading(file: TableFile, column: int) -> str:
    return file.header[column].strip() if file.header else ""


def column_name(file: TableFile, column: int) -> str:
    return heading(file, column) or f"column{column}"


def _key(name: str) -> str:
    """A name without its case, its padding, NumPy's leading # or a spreadsheet's apostrophe."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).lstrip("'# ")


def find_column(file: TableFile, wanted: str) -> int:
    """The position of a column, by its name or else its number; -1 is the last."""
    names = [column_name(file, at) for at in range(file.width)]
    found = [at for at, name in enumerate(names) if name == wanted.strip()]
    found = found or [at for at, name in enumerate(names) if _key(name) == _key(wanted)]
    if len(found) > 1:
        raise ValueError(
            f"{file.path} has several columns called {wanted!r}; choose by number among {found}"
        )
    if found:
        return found[0]
    if re.fullmatch(r"\s*-?\d+\s*", wanted) and -file.width <= int(wanted) < file.width:
        return int(wanted) % file.width
    if file.header is None:
        known = f"it has no header, so give numbers from 0 to {file.width - 1}, or --header"
    else:
        known = (
            f"it has {', '.join(map(repr, names[:30]))}{', ...' * (len(names) > 30)}. If those "
            "are not its columns, give --skip for a title above them, or --delimiter"
        )
    raise ValueError(f"{file.path} has no column {wanted!r}; {known}")
