"""TrueType fonts for our pages of a `PdfPages`, whatever the settings are when it closes.

Matplotlib reads `pdf.fonttype` once to encode a page's text, and again to embed the fonts when the
file closes. If the two differ, the text is garbled. The file may also hold pages that are not ours,
so ours get fonts of their own. No public interface allows that.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
from matplotlib.backends.backend_pdf import PdfPages

_TRUETYPE: dict[Any, Any] = {"pdf.fonttype": 42}  # Type 42 is TrueType.
_FONT_RECORDS = ("fontNames", "_fontNames", "_character_tracker")
"""The attributes in which a file records its fonts and their letters.

Matplotlib 3.11 renamed "fontNames" to "_fontNames".
"""


class _OwnFonts:
    """A second record of fonts, for our pages.

    An instance replaces the file's method `writeFonts`, and writes the fonts of both records.
    """

    def __init__(self, file: Any) -> None:
        self._file = file
        self._records = {}
        for name, record in vars(file).items():
            if name in _FONT_RECORDS:
                self._records[name] = type(record)()  # An empty record of the same kind.

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Make the file use our records, and TrueType, within the block."""
        others = {name: vars(self._file)[name] for name in self._records}
        vars(self._file).update(self._records)
        try:
            with mpl.rc_context(_TRUETYPE):
                yield
        finally:
            vars(self._file).update(others)

    def __call__(self) -> None:
        """Write both sets of fonts, and then the one dictionary that lists them all."""
        file = self._file
        write = file.writeObject
        fonts: dict[Any, Any] = {}

        def gather_fonts(reference: Any, contents: Any) -> None:
            if reference is file.fontObject:
                fonts.update(contents)
            else:
                write(reference, contents)

        # Each call of the real `writeFonts` ends by writing that dictionary, so it is intercepted.
        file.writeObject = gather_fonts
        type(file).writeFonts(file)
        with self.in_use():
            type(file).writeFonts(file)
        del file.writeObject
        file.writeObject(file.fontObject, fonts)


@contextmanager
def truetype_page(pages: PdfPages) -> Iterator[None]:
    """Embed as TrueType the text of any page that is saved to `pages` within the block."""
    file = pages._ensure_file()
    own_fonts = vars(file).setdefault("writeFonts", _OwnFonts(file))  # Later pages reuse it.
    with own_fonts.in_use():
        yield
