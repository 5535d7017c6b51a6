"""Self-contained HTML pages."""

import importlib.util

from rocfuse.common.errors import missing_extra

if not importlib.util.find_spec("bokeh"):
    raise missing_extra("The report", "bokeh")
