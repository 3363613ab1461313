"""Altair charts of the verbs' tables. They need the extra `plmetrics[plot]`."""

from importlib.util import find_spec

if _absent := [name for name in ("altair", "jinja2", "vl_convert") if find_spec(name) is None]:
    raise ImportError(
        f"Charts and reports need {', '.join(_absent)}. Install with: pip install 'plmetrics[plot]'"
    )

from plmetrics.plot.bins import calibration, gains
from plmetrics.plot.dots import fairness, segments
from plmetrics.plot.lines import decision, pr, roc
from plmetrics.plot.periods import trend

__all__ = ["calibration", "decision", "fairness", "gains", "pr", "roc", "segments", "trend"]
