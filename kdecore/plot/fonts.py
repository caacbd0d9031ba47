"""Computer Modern for a figure's text, with no need for LaTeX.

Matplotlib ships these fonts in TeX's own encoding, in which "<" prints as "¡" and "_" as a dot.
They also lack accented letters, and in a label with a formula Matplotlib tries no other font. So we
write copies to Matplotlib's cache, in which those characters come from its STIX fonts.
"""

import logging
import string
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib as mpl
from matplotlib.font_manager import FontEntry, fontManager

from kdecore._utils.files import atomic_path


class _Face(NamedTuple):
    """Two of Matplotlib's font files, and the weight that they share."""

    tex_file: str
    stix_file: str
    weight: int


_FAMILY = "kdecore Computer Modern"
_FACES = (
    _Face("cmr10.ttf", "STIXGeneral.ttf", weight=400),
    _Face("cmb10.ttf", "STIXGeneralBol.ttf", weight=700),
)
_SHARED_WITH_UNICODE = string.ascii_letters + string.digits + " !#%&'()*+,-./:;=?@[]"
_END_OF_BORROWED = 0x2300
"""Below this code point are the Latin and Greek letters, punctuation and mathematical operators."""
_WINDOWS_UNICODE = (3, 1)
"""The platform and the encoding of a TrueType font's usual map from characters to glyphs."""
_POSTSCRIPT_NAME = 6
"""The number of that record in a TrueType font's table of names."""


def _is_worth_logging(record: logging.LogRecord) -> bool:
    return "timestamp seems very low" not in record.getMessage()


def tex_formulas() -> str:
    """Return the name of Matplotlib's font set for formulas in Computer Modern.

    Those fonts have no date, so this also filters out fontTools's warning of that for every PDF.
    """
    logging.getLogger("fontTools.ttLib.tables._h_e_a_d").addFilter(_is_worth_logging)
    return "cm"


@cache
def computer_modern() -> str:
    """Register the fonts with Matplotlib, and return the name of their family."""
    for face in _FACES:
        path = Path(mpl.get_cachedir(), f"kdecore-text-{face.tex_file}")
        if not path.exists():
            _write_copy(face, path)
        entry = FontEntry(fname=str(path), name=_FAMILY, weight=face.weight, size="scalable")
        fontManager.ttflist.append(entry)
    return _FAMILY


def _write_copy(face: _Face, path: Path) -> None:
    from fontTools.ttLib import TTFont

    folder = Path(mpl.get_data_path(), "fonts", "ttf")
    with TTFont(folder / face.tex_file) as font, TTFont(folder / face.stix_file) as stix:
        tex_glyphs = font.getBestCmap()
        glyph_names = {code: tex_glyphs[code] for code in map(ord, _SHARED_WITH_UNICODE)}
        for code, stix_name in stix.getBestCmap().items():
            if code < _END_OF_BORROWED and code not in glyph_names:
                glyph_names[code] = _borrow_glyph(font, stix, stix_name)
        unicode_table = font["cmap"].getcmap(*_WINDOWS_UNICODE)
        unicode_table.cmap = glyph_names
        font["cmap"].tables = [unicode_table]

        # Formulas use the original font, and a PostScript file tells fonts apart only by name.
        for record in font["name"].names:
            if record.nameID == _POSTSCRIPT_NAME:
                record.string = path.stem
        font.recalcTimestamp = False
        with atomic_path(path) as scratch:
            font.save(scratch)


def _borrow_glyph(font: Any, donor: Any, donor_name: str) -> str:
    """Copy a glyph of the donor into the font, at the font's scale, and return its name there."""
    from fontTools.pens.recordingPen import DecomposingRecordingPen
    from fontTools.pens.transformPen import TransformPen
    from fontTools.pens.ttGlyphPen import TTGlyphPen

    donor_glyphs = donor.getGlyphSet()
    outline = DecomposingRecordingPen(donor_glyphs)
    donor_glyphs[donor_name].draw(outline)
    scale = font["head"].unitsPerEm / donor["head"].unitsPerEm
    pen = TTGlyphPen(None)
    outline.replay(TransformPen(pen, (scale, 0, 0, scale, 0, 0)))

    name = f"stix.{donor_name}"
    advance, left_bearing = donor["hmtx"][donor_name]
    font["hmtx"][name] = (round(scale * advance), round(scale * left_bearing))
    font["glyf"][name] = pen.glyph()
    return name
