"""Every action, method and format, on studies of several sizes and shapes."""

from benchmarks.everywhere.limits import limits
from benchmarks.everywhere.sizes import first, large, shapes, small, tenfold

SUITES = {
    "first": first,
    "small": small,
    "large": large,
    "tenfold": tenfold,
    "shapes": shapes,
    "limits": limits,
}
