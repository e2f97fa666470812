"""What all figures share: colours, a fixed layout, labels that show as typed, and SVG.

Matplotlib is imported only when a figure is drawn, and its global settings are never changed.
"""

import io
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from bayescycle.data.timecourse import TimeCourse
from bayescycle.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

type Style = dict[str, Any]
type SomeAxes = Axes | Iterable[Axes] | None

# Okabe and Ito's colours for colour-blind readers, without the yellow, which is faint on white.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#8C8C8C")
INK, GREY, FAINT = "#222222", "#8C8C8C", "#D9D9D9"
SMALL, NORMAL = 8, 9
MOST_PANELS = 200

_DASHES = ("-", "--", ":", "-.")
_LEGEND_ROW = 0.2
_LEGEND_NAME = 52
_STEPS = (1, 2, 5, 10)
# Of the images within an SVG. At this, the 700 rows of a heat map have a pixel each, or more.
_IMAGE_DPI = 200
_offscreen = ContextVar("offscreen", default=False)


@dataclass(frozen=True)
class Layout:
    """The size of a panel and its margins, in inches. Fixing them spares a costly layout pass."""

    width: float = 4.4
    height: float = 2.8
    columns: int = 2
    left: float = 0.65
    right: float = 0.15
    top: float = 0.3
    bottom: float = 0.5
    polar: bool = False


SINGLE = Layout()
GRID = Layout(width=1.78, height=1.3, columns=5, left=0.45, right=0.1, bottom=0.27)


def series_styles(names: Iterable[Any]) -> dict[Any, Style]:
    """Give each name a colour, and a new dash pattern each time the colours run out."""
    return {
        name: {"color": COLOURS[i % len(COLOURS)], "ls": _DASHES[i // len(COLOURS) % len(_DASHES)]}
        for i, name in enumerate(names)
    }


def plain(text: object, longest: int = 60) -> str:
    """Make a user's text a label that shows as typed: one line, and never mathematics."""
    shown = "".join(c if c.isprintable() else " " for c in str(text))
    return shortened(shown, longest).replace("$", r"\$")


def shortened(text: str, longest: int) -> str:
    """Cut a long text in the middle, since identifiers differ in their last digits."""
    head = (longest - 1) // 2
    return text if len(text) <= longest else f"{text[:head]}…{text[head + 1 - longest :]}"


def gene_titles(data: TimeCourse) -> list[str]:
    """Return each gene's name, with its identifier too where other genes here share that name."""
    genes = Counter(name for name, _ in set(zip(data.labels, data.genes, strict=True)))
    return [
        name if genes[name] == 1 or name == gene else f"{name} {gene}"
        for name, gene in zip(data.labels, data.genes, strict=True)
    ]


def with_unit(quantity: str, unit: str | None) -> str:
    """Return a label such as "Time (h)"."""
    return f"{quantity} ({unit})" if unit else quantity


def value_unit(data: TimeCourse) -> str:
    """Return what the values are measured in."""
    return "as given" if data.transform == "none" else "log₂"


def inches_across(ax: "Axes") -> float:
    """Return the width of a panel."""
    return ax.bbox.width / ax.figure.dpi


def darker(colour: str) -> str:
    """Return a shade that stands out against the colour itself."""
    return "#" + bytes(round(0.62 * part) for part in bytes.fromhex(colour[1:])).hex()


def label(ax: "Axes", x: str = "", y: str = "", title: str = "") -> None:
    """Set those of the axis labels and the title that are given."""
    if x:
        ax.set_xlabel(plain(x), fontsize=NORMAL)
    if y:
        ax.set_ylabel(plain(y), fontsize=NORMAL)
    if title:
        # A long title first gets smaller letters, and only then loses some.
        fits = max(int(16 * inches_across(ax)), 20)
        size = NORMAL if len(title) <= fits else SMALL - 1
        ax.set_title(plain(title, fits * NORMAL // size), fontsize=size, y=1, pad=4)


def panels(
    count: int, axes: SomeAxes, layout: Layout = SINGLE, legend: Mapping[Any, Style] | None = None
) -> np.ndarray:
    """Return a flat array of `count` axes: the user's, or those of a new figure.

    `legend` gives the line style of each entry; a single entry needs no legend and gets none.
    """
    if not 1 <= count <= MOST_PANELS:
        raise InputError(f"A figure takes from 1 to {MOST_PANELS} panels; got {count:,}.")
    entries = legend if legend and len(legend) > 1 else {}
    if axes is None:
        return _new_panels(count, layout, entries)
    given = np.array(list(axes) if isinstance(axes, Iterable) else [axes], object).ravel()
    if len(given) < count:
        raise InputError(f"This figure has {count} panels; got {len(given)} axes. Give {count}.")
    if layout.polar and given[0].name != "polar":
        raise InputError('This figure needs polar axes: make them with projection="polar".')
    if entries:
        _legend(given[0], entries, loc="best")
    return given[:count]


def _new_panels(count: int, layout: Layout, legend: Mapping[Any, Style]) -> np.ndarray:
    rows = -(-count // layout.columns)
    columns = -(-count // rows)
    across = layout.left + layout.width + layout.right
    down = layout.top + layout.height + layout.bottom
    # Inner panels leave their labels to the outer ones, which need room for them.
    spare_x, spare_y = max(0.65 - layout.left, 0), max(0.5 - layout.bottom, 0)
    width = columns * across + spare_x
    longest = max((len(plain(name, _LEGEND_NAME)) for name in legend), default=0)
    abreast = max(int(width / (0.55 + 0.063 * longest)), 1)
    height = rows * down + spare_y + _LEGEND_ROW * -(-len(legend) // abreast)
    figure, axes = _new_figure(width, height), np.empty(count, object)
    for i in range(count):
        row, column = divmod(i, columns)
        x = spare_x + column * across + layout.left
        y = spare_y + (rows - 1 - row) * down + layout.bottom
        box = (x / width, y / height, layout.width / width, layout.height / height)
        axes[i] = ax = figure.add_axes(box, polar=layout.polar)
        if layout.polar:
            continue
        ax.spines[["top", "right"]].set_visible(False)
        ax.tick_params(labelsize=SMALL, length=2.5, pad=2)
        ax.locator_params(axis="x", nbins=round(2 + layout.width), steps=_STEPS)
        ax.locator_params(
            axis="y", nbins=6 if layout.height > 2 else 4, steps=_STEPS, min_n_ticks=3
        )
        ax.xaxis.set_label_coords(0.5, -(layout.bottom + spare_y - 0.23) / layout.height)
        ax.yaxis.set_label_coords(-(layout.left + spare_x - 0.2) / layout.width, 0.5)
        ax.xaxis.label.set_visible(not spare_y or row == rows - 1)
        ax.yaxis.label.set_visible(not spare_x or column == 0)
    if legend:
        _legend(figure, legend, loc="upper center", ncols=abreast, borderaxespad=0.1)
    return axes


def _new_figure(width: float, height: float) -> "Figure":
    if _offscreen.get():
        from matplotlib.figure import Figure

        return Figure((width, height))
    from matplotlib import pyplot

    return pyplot.figure(figsize=(width, height), layout="none")


def _legend(owner: Any, entries: Mapping[Any, Style], **place: Any) -> None:
    from matplotlib.lines import Line2D

    handles = [Line2D([], [], solid_capstyle="butt", **style) for style in entries.values()]
    # The names are set afterwards, since Matplotlib may drop one that starts with an underscore.
    legend = owner.legend(handles, ["-"] * len(handles), fontsize=SMALL, frameon=False, **place)
    for text, name in zip(legend.get_texts(), entries, strict=True):
        text.set_text(plain(name, _LEGEND_NAME))


def as_svg(draw: Callable[[], Any]) -> bytes:
    """Return the figure of the axes that `draw` makes, in the same bytes on every machine.

    No window opens, the user's Matplotlib settings have no effect, and text stays text.
    """
    import matplotlib as mpl

    settings: Any = {key: value for key, value in mpl.rcParamsDefault.items() if key != "backend"}
    settings |= {"svg.fonttype": "none", "svg.hashsalt": "bayescycle"}
    settings["font.sans-serif"] = ["DejaVu Sans", "Verdana", "Arial"]
    token, file = _offscreen.set(True), io.BytesIO()
    try:
        with mpl.rc_context(settings), warnings.catch_warnings():
            # The browser's fonts render the text, so a glyph that Matplotlib lacks does no harm.
            warnings.filterwarnings("ignore", "Glyph .* missing from font")
            warnings.filterwarnings("ignore", "Matplotlib currently does not support")
            figure = np.ravel(draw())[0].figure
            undated = {"Date": None, "Creator": None}
            figure.savefig(file, format="svg", dpi=_IMAGE_DPI, metadata=undated)
    finally:
        _offscreen.reset(token)
    return file.getvalue()
