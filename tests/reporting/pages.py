"""Reading a report back."""

import html
import re
from pathlib import Path

SAMPLE = Path(__file__).parents[2] / "data" / "sample.parquet"
AUDIT = {
    "label": "fraud",
    "scores": ["boosted", "linear", "legacy"],
    "by": "region",
    "sensitive": ["sex", "age"],
    "threshold": 0.1,
    "favorable": "unselected",
}


def words(path):
    """The text that a page shows, on one line."""
    markup = re.sub(r"<(script|style).*?</\1>", "", path.read_text("utf-8"), flags=re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())
