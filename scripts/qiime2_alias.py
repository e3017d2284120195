"""Stand-ins that .venv-current loads at start-up, in place of the conda release's parts.

The conda release ships a ``qiime2`` package that forwards to ``rachis``; the wheel
does not. Debian's q2-types, which stands in for the current one, also needs a
method that pandas 2 renamed.
"""

import importlib
import importlib.abc
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType


class _Alias(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if name.partition(".")[0] != "qiime2":
            return None
        return importlib.util.spec_from_loader(name, self)

    def exec_module(self, module: ModuleType) -> None:
        import pandas as pd

        pd.Series.iteritems = pd.Series.items
        real = "rachis" + module.__name__.removeprefix("qiime2")
        sys.modules[module.__name__] = importlib.import_module(real)


sys.meta_path.insert(0, _Alias())
