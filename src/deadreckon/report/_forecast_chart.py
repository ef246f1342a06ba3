"""A regressor's error over time."""

from collections.abc import Mapping

from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from deadreckon._numerics.arrays import Array
from deadreckon.report._audit_charts import ABOVE, colour_of
from deadreckon.report._charts import as_percent, chart


@chart("The error in each period")
def over_time(axes: Axes, sides: Mapping[str, tuple[Array, Array, Array]], relative: bool) -> None:
    for side, (times, errors, sizes) in sides.items():
        style = "--" if "estimated" in side else "-"
        axes.plot(times, errors / sizes if relative else errors, color=colour_of(side), linestyle=style, label=side)
    axes.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=7))
    axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    axes.set_ylabel("WAPE" if relative else "MAE")
    axes.set_ylim(bottom=0)
    axes.legend(**ABOVE, columnspacing=1, handlelength=1.4)
    if relative:
        as_percent(axes, "y")
