"""How objects show themselves in a notebook."""

import base64
import html
import importlib.util
import io
from collections.abc import Callable
from typing import Any


def shown(text: str, draw: Callable[[Any], object] | None = None) -> str:
    """The object's text; and its figure, where Matplotlib is installed."""
    block = f"<pre>{html.escape(text)}</pre>"
    if draw is None or not importlib.util.find_spec("matplotlib"):
        return block
    from rocfuse.plots import off_screen

    ax = off_screen()
    draw(ax)
    image = io.BytesIO()
    ax.figure.savefig(image, format="png", dpi=80)  # type: ignore[union-attr]
    encoded = base64.b64encode(image.getvalue()).decode()
    return f'{block}<img alt="ROC curve" src="data:image/png;base64,{encoded}">'
