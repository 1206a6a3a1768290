"""A Matplotlib figure that keeps recbench's style wherever it is saved or shown."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.figure import Figure

_STYLE: Any = {
    "font.size": 10,
    "svg.hashsalt": "recbench",
    "text.parse_math": False,
    # Publishers refuse the default, Type 3 fonts.
    "pdf.fonttype": 42,
}


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        # A name in a script that the font lacks still stands in the tables.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


class StyledFigure(Figure):
    def savefig(self, *place: Any, **options: Any) -> None:
        with styled():
            super().savefig(*place, **options)

    def _repr_png_(self) -> bytes:
        """A notebook shows other figures only once pyplot has drawn one."""
        self.savefig(image := io.BytesIO(), format="png", dpi=110)
        return image.getvalue()
