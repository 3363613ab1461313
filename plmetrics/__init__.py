"""Exact, fast evaluation of binary classifiers by model and segment, on Polars."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from plmetrics.errors import InputError as InputError
from plmetrics.errors import ScratchError as ScratchError
from plmetrics.expressions.functions import *  # noqa: F403
from plmetrics.expressions.namespace import FUNCTIONS as _FUNCTIONS

__version__ = "0.2.0"

if TYPE_CHECKING:
    from plmetrics import plot as plot
    from plmetrics.outputs.show import show as show
    from plmetrics.reporting import report as report
    from plmetrics.tables.calibration import calibration as calibration
    from plmetrics.tables.compare import compare as compare
    from plmetrics.tables.curves import curves as curves
    from plmetrics.tables.evaluate import evaluate as evaluate
    from plmetrics.tables.fairness import fairness as fairness
    from plmetrics.tables.gains import gains as gains
    from plmetrics.tables.gaps import fairness_gaps as fairness_gaps
    from plmetrics.tables.monitor import monitor as monitor
    from plmetrics.tables.operating_point import operating_point as operating_point
    from plmetrics.tables.weak_slices import weak_slices as weak_slices
else:
    # These load NumPy or Altair, so they are imported when they are first used.
    _MODULES = {
        "calibration": "tables.calibration",
        "compare": "tables.compare",
        "curves": "tables.curves",
        "evaluate": "tables.evaluate",
        "fairness": "tables.fairness",
        "fairness_gaps": "tables.gaps",
        "gains": "tables.gains",
        "monitor": "tables.monitor",
        "operating_point": "tables.operating_point",
        "plot": "plot",
        "report": "reporting",
        "show": "outputs.show",
        "weak_slices": "tables.weak_slices",
    }
    __all__ = ["InputError", "ScratchError", *_FUNCTIONS, *_MODULES]

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module 'plmetrics' has no attribute {name!r}")
        module = import_module(f"plmetrics.{_MODULES[name]}")
        return module if name == "plot" else getattr(module, name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
