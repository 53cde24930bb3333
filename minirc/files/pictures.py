"""What all of minirc's figures share: literal text, and saving without a screen."""

import io
import warnings
from pathlib import Path

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from minirc.errors import InputError
from minirc.files.writing import PathLike, write_bytes


class Picture(Figure):
    """A matplotlib Figure that needs no pyplot, and shows itself in a notebook."""

    def _repr_png_(self) -> bytes:
        return render(self)


def new_figure(width: float, height: float) -> Figure:
    """An empty figure of this size in inches."""
    figure = Picture(figsize=(width, height), dpi=100, layout="constrained")
    FigureCanvasAgg(figure)
    return figure


def literal(text: str) -> str:
    """A user's text as a label: matplotlib would read what stands between two $ as a formula."""
    return "".join(c if c.isprintable() or c == "\n" else " " for c in text).replace("$", r"\$")


def render(figure: Figure, kind: str = "png") -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(buffer, format=kind)
    return buffer.getvalue()


def save_figure(figure: Figure, path: PathLike) -> None:
    """Write the figure in the format that the name ends in."""
    kind = Path(path).suffix[1:].lower() or "png"
    if kind not in figure.canvas.get_supported_filetypes():
        raise InputError(f"cannot save a picture as {path}: end the name in .png, .svg or .pdf")
    write_bytes(path, render(figure, kind))
