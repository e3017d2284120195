"""Every action, method and format, on studies of several sizes and shapes."""

from functools import partial

from benchmarks.everywhere.limits import limits
from benchmarks.everywhere.sizes import TITLES, actions, files, first, methods, shapes

SUITES = {
    "first": first,
    **{size: partial(actions, size) for size in TITLES},
    **{f"{size}-methods": partial(methods, size) for size in TITLES},
    **{f"{size}-files": partial(files, size) for size in TITLES},
    "shapes": shapes,
    "limits": limits,
}
