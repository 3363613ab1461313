"""Reading a chart back."""

import re
from xml.etree import ElementTree

import polars as pl
import vl_convert


def points(chart):
    """The rows of a chart's first panel."""
    values = next(iter(chart.to_dict(validate=False)["datasets"].values()))
    return pl.DataFrame(values, infer_schema_length=None)


def texts(chart, *, areas=False):
    """The words that are drawn, by default without the areas that follow the models' names."""
    svg = ElementTree.fromstring(vl_convert.vegalite_to_svg(chart.to_dict()))
    found = ("".join(node.itertext()) for node in svg.iterfind(".//{*}text"))
    shown = [text.replace("\u200b", "") for text in found]
    return shown if areas else [re.sub(r" \(A(UC|P) .*\)$", "", text) for text in shown]


def notes(chart):
    return " ".join(chart.to_dict(validate=False)["title"].get("subtitle", []))
