"""Formulas as MathML, which a browser draws with no script and no network."""

from docutils import nodes
from math_core import LatexError, LatexToMathML
from sphinx.application import Sphinx
from sphinx.util import logging
from sphinx.writers.html5 import HTML5Translator

_CONVERTER = LatexToMathML()


def _visit(writer: HTML5Translator, node: nodes.Element) -> None:
    try:
        block = isinstance(node, nodes.math_block)
        writer.body.append(_CONVERTER.convert_with_local_state(node.astext(), displaystyle=block))
    except LatexError as error:
        logging.getLogger(__name__).warning("bad formula: %s", error, location=node)
    raise nodes.SkipNode


def setup(app: Sphinx) -> None:
    app.add_html_math_renderer("mathml", (_visit, None), (_visit, None))
