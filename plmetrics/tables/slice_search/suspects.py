"""The order in which slices are measured."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import polars as pl

from plmetrics.counts.blocks import Block
from plmetrics.tables.slice_search.groupings import Grouping
from plmetrics.tables.slice_search.screening import Screen, Screened, Suspect, most_suspect_first

# The groupings that are screened again in one pass, after rows were set aside.
_RESCREENED_AT_ONCE = 16


@dataclass
class SuspectQueue:
    """The slices that are yet to be measured, scored on the rows that no finding explains."""

    screen: Screen
    groupings: Sequence[Grouping]
    screened: dict[int, Screened]
    unexplained: Block
    outdated: set[int] = field(default_factory=set)  # Groupings scored before the last finding.
    taken: set[tuple[int, int]] = field(default_factory=set)

    def take(self, up_to_date_from: float) -> Suspect | None:
        """Take the most suspect slice. Scores below `up_to_date_from` may be outdated.

        Setting weak rows aside lowers scores, so only the groupings that lead are screened again.
        """
        while leaders := most_suspect_first(self._leaders()):
            due = [
                leader.grouping
                for leader in leaders
                if leader.grouping in self.outdated and leader.score >= up_to_date_from
            ]
            if leaders[0].grouping not in due:
                self.taken.add((leaders[0].grouping, leaders[0].slice_index))
                return leaders[0]
            groupings = {number: self.groupings[number] for number in due[:_RESCREENED_AT_ONCE]}
            self.screened |= self.screen.run(self.unexplained, groupings)
            self.outdated -= groupings.keys()
        return None

    def set_aside(self, explained: pl.Expr) -> None:
        """Leave some rows out of all later scores."""
        self.unexplained = self.unexplained.map(lambda rows: rows.remove(explained))
        self.outdated = set(self.screened)

    def _leaders(self) -> Iterator[Suspect]:
        """The first slice of each grouping that has not been taken."""
        for screened in self.screened.values():
            for suspect in screened.suspects:
                if (suspect.grouping, suspect.slice_index) not in self.taken:
                    yield suspect
                    break
