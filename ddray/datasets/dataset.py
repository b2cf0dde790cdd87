"""The clips that a user lists, whatever form they came in."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime

from pydantic import BaseModel

from ddray.video.source import Source

NO_DRIVER = "no_driver"
UNCERTAIN = "uncertain"


@dataclass(frozen=True, slots=True)
class EarlierAnswer:
    """What detection had said of a clip when a reviewer labelled it."""

    model: str
    action: str
    video: str
    """That it was cut from."""


@dataclass(frozen=True, slots=True)
class Entry:
    """A whole recording, or the span [start_s, end_s) of one."""

    name: str
    """Unique in the data set: the path as the user knows it, and the span if there is one."""
    source: Source
    origin: str
    """Where it was listed, for messages: `drives/manifest.csv, row 14`."""
    performer: str | None = None
    action: str | None = None
    start_s: float | None = None
    end_s: float | None = None
    fold: str | None = None
    """The outer fold that tests it. In a data set with folds, an entry without one is only trained on."""
    started_at: datetime | None = None
    is_published: bool = False
    """Whether it comes from a public data set, whose slips the user cannot be asked to correct."""
    vehicle: str | None = None
    found: EarlierAnswer | None = None

    @property
    def listed_path(self) -> str:
        """The name without its span."""
        is_whole = self.start_s is None and self.end_s is None
        return self.name if is_whole else self.name.rpartition(" [")[0] or self.name


@dataclass(frozen=True)
class Dataset:
    path: str
    entries: tuple[Entry, ...]
    problems: tuple[str, ...] = ()
    """Each makes the data set unusable, and says where and what to do."""
    notes: tuple[str, ...] = ()
    """Worth telling the user, but no obstacle."""
    synthetic: bool = False
    unreadable: Mapping[str, str] = field(default_factory=dict)
    """Why some sources, by path, cannot even be opened. Each fails alone, as a damaged video does."""
    tables: tuple[str, ...] = ()
    """The manifests and annotation files that were read, or that would be if they were there."""
    is_paired: bool = False
    """Whether its tested clips are another data set's."""

    @property
    def files(self) -> Iterator[str]:
        """Every file that it is made of."""
        yield from (self.path, *self.tables)
        for source in self.sources:
            yield from source.parts or [source.path]

    @property
    def performers(self) -> list[str]:
        return sorted({entry.performer for entry in self.entries if entry.performer is not None})

    @property
    def actions(self) -> list[str]:
        return sorted({entry.action for entry in self.entries if entry.action is not None})

    @property
    def sources(self) -> list[Source]:
        return list({entry.source.path: entry.source for entry in self.entries}.values())


class Failure(BaseModel):
    """An input that a job could not use."""

    input: str
    reason: str

    def __str__(self) -> str:
        return f"{self.input}: {self.reason}"
