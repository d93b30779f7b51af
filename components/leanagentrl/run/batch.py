"""The groups that were sampled for one update."""

from dataclasses import dataclass

from leanagentrl.episode.journal import GroupSummary


@dataclass(frozen=True)
class Place:
    """What became of one draw."""

    drawn: GroupSummary
    trained: GroupSummary
    """The drawn group, or the one that replaced it."""
    unused: list[GroupSummary]


@dataclass(frozen=True)
class Batch:
    places: list[Place]
    weights_seconds: float
    """From its admission until a replica was new enough."""
    seconds: float
    """From then until its last group ended."""

    @property
    def drawn(self) -> list[GroupSummary]:
        """Rates are taken over these. The trained ones are chosen by their rewards."""
        return [place.drawn for place in self.places]

    @property
    def trained(self) -> list[GroupSummary]:
        return [place.trained for place in self.places]

    @property
    def unused(self) -> list[GroupSummary]:
        return [group for place in self.places for group in place.unused]
