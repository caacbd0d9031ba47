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

_TRUETYPE: dict[Any, Any] = {"pdf.fonttype": 42}
_REGISTERS = ("fontNames", "_fontNames", "_character_tracker")
"""Where a file notes its fonts and their letters. Matplotlib 3.11 renamed the first."""


class _OwnFonts:
    """A second set of registers. It stands in for the file's `writeFonts`, and writes both sets."""

    def __init__(self, file: Any) -> None:
        self._file = file
        self._registers = {
            name: type(register)() for name, register in vars(file).items() if name in _REGISTERS
        }

    @contextmanager
    def in_use(self) -> Iterator[None]:
        others = {name: vars(self._file)[name] for name in self._registers}
        vars(self._file).update(self._registers)
        try:
            with mpl.rc_context(_TRUETYPE):
                yield
        finally:
            vars(self._file).update(others)

    def __call__(self) -> None:
        file = self._file
        write = file.writeObject
        fonts: dict[Any, Any] = {}

        def gather_fonts(reference: Any, contents: Any) -> None:
            if reference is file.fontObject:
                fonts.update(contents)
            else:
                write(reference, contents)

        file.writeObject = gather_fonts
        type(file).writeFonts(file)
        with self.in_use():
            type(file).writeFonts(file)
        del file.writeObject
        file.writeObject(file.fontObject, fonts)


@contextmanager
def truetype_page(pages: PdfPages) -> Iterator[None]:
    """What is saved to `pages` in this block is set in TrueType."""
    file = pages._ensure_file()
    with vars(file).setdefault("writeFonts", _OwnFonts(file)).in_use():
        yield
