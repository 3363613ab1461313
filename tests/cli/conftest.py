import json
import shlex
from dataclasses import dataclass

import polars as pl
import pytest

from plmetrics.cli import main
from tests.support import scored


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def table(self):
        assert self.code == 0, self.err
        return pl.DataFrame(
            json.loads(self.out, parse_constant=pytest.fail), infer_schema_length=None
        )


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    """Run a command line in a folder that holds `in.parquet`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    scored().write_parquet("in.parquet")

    def command(line):
        with pytest.raises(SystemExit) as end:
            main(shlex.split(line))
        return Outcome(end.value.code, *capfd.readouterr())

    return command
