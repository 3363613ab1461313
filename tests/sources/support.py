"""A small table, and short ways to write it and to evaluate what was written."""

import json

import polars as pl
import pytest

import plmetrics as plm
from plmetrics.cli import main

ROWS = pl.DataFrame(
    {
        "y": [0, 1, 0, 1, 1, 0, 1, 0],
        "s": [0.125, 0.25, 0.375, 0.5, 0.625, 0.75, 0.875, 0.25],
        "g": ["a"] * 4 + ["b"] * 4,
    }
)
WRITERS = {
    ".csv": pl.DataFrame.write_csv,
    ".txt": pl.DataFrame.write_csv,
    ".arrow": pl.DataFrame.write_ipc,
    ".feather": pl.DataFrame.write_ipc,
    ".json": pl.DataFrame.write_ndjson,
    ".jsonl": pl.DataFrame.write_ndjson,
    ".xlsx": pl.DataFrame.write_excel,
}


def evaluate(data, **options):
    """The collected table, by default for the label `y` and the score `s`."""
    return plm.evaluate(data, **{"label": "y", "scores": "s", **options}).lazy().collect()


def write(folder, files):
    """Write frames in the format of their extension, and text or bytes as they are."""
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str | bytes):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        else:
            WRITERS.get(path.suffix, pl.DataFrame.write_parquet)(pl.DataFrame(content), path)
    return folder


def command(capture, *arguments):
    """Run `plmetrics evaluate`, and give its rows, or raise its message as an InputError."""
    with pytest.raises(SystemExit) as end:
        main(["evaluate", *map(str, arguments)])
    out, err = capture.readouterr()
    if end.value.code == 2:
        assert not out
        raise plm.InputError(err)
    assert end.value.code == 0, err
    return json.loads(out)
