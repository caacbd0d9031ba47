"""The site's settings. `make docs` builds it into out/site."""

import sys
from pathlib import Path

import kdecore

sys.path.insert(0, str(Path(__file__).parents[1]))

project = html_title = "kdecore"
release = kdecore.__version__
extensions = [
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "docs.tools.mathml",
    "docs.tools.pages",
    "docs.tools.reference",
]

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
# Strings and options in docstrings must survive being copied.
smartquotes = False

default_role = "py:obj"
add_module_names = False
autodoc_typehints = "none"
autosummary_generate = False
numpydoc_show_class_members = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_static_path = ["_static"]
html_css_files = ["site.css"]
html_math_renderer = "mathml"
html_show_copyright = html_copy_source = False
