"""Choosing the frames to fit and the frames to hold out. Only the chosen ones are read."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from sdsm_ros.errors import BackendError, SdsmError
from sdsm_ros.io.datasets import Dataset
from sdsm_ros.io.datasets.frame import Frame
from sdsm_ros.io.datasets.layers.hiding import HIDE_ADVICE
from sdsm_ros.io.datasets.layers.labels import NO_LABELS_ADVICE
from sdsm_ros.returns import is_return

_log = logging.getLogger(__name__)

OTHER_DRIVES, VALIDATION = "other drives", "the validation data"
_WHAT_TO_RECORD = f"Give data with ground truth, or {HIDE_ADVICE}, or {NO_LABELS_ADVICE}"


class Place(NamedTuple):
    source: int
    position: int


@dataclass(frozen=True)
class Candidates:
    """Frames of some data sets, not yet read."""

    sources: Sequence[Dataset]
    places: list[Place]

    @classmethod
    def all_of(cls, sources: Sequence[Dataset]) -> "Candidates":
        sizes = enumerate(map(len, sources))
        return cls(sources, [Place(source, at) for source, size in sizes for at in range(size)])

    def drive(self, place: Place) -> str:
        return self.sources[place.source].drive_of(place.position)

    def identity(self, place: Place) -> tuple[str, str]:
        return self.drive(place), self.sources[place.source].name_of(place.position)

    def draw(self, count: int | None, random: np.random.Generator) -> Iterator[tuple[Place, Frame]]:
        """Up to `count` usable frames, each at random from its own stretch. None is all of them."""
        if count is None or count >= len(self.places):
            yield from self._usable(iter(range(len(self.places))))
            return
        stretches = np.array_split(np.arange(len(self.places)), count) if count else []
        streams = [self._usable(iter(random.permutation(stretch))) for stretch in stretches]
        while streams and count:  # a stretch with nothing usable leaves its turn to the others
            stream = streams.pop(0)
            if found := next(stream, None):
                yield found
                count -= 1
                streams.append(stream)

    def _usable(self, order: Iterator[int]) -> Iterator[tuple[Place, Frame]]:
        for place in (self.places[at] for at in order):
            source = self.sources[place.source]
            try:
                frame = source[place.position]
            except SdsmError as error:
                if isinstance(error, BackendError) or not source.skips_bad_frames:
                    raise
                _log.warning("passing over %s", error)
                continue
            labelled = frame.truth is not None and is_return(frame.truth).any()
            if labelled and is_return(frame.sparse).any():
                yield place, frame


@dataclass(frozen=True)
class Split:
    fitted: dict[Place, Frame]
    held_out: Candidates
    held_out_from: str
    stretch_of: dict[Place, int] = field(default_factory=dict)  # where whole ones are held out


def split(
    sources: Sequence[Dataset],
    validation: Sequence[Dataset],
    frames: int,
    held_out: int | None,
    seed: int,
) -> Split:
    """Draw the frames to fit. Where it can, this keeps a whole drive for holding out."""
    for source in (*sources, *validation):
        if source.truth_kind is None:
            raise SdsmError(f"{source.description} has nothing to score against. {_WHAT_TO_RECORD}")
    random = np.random.default_rng(seed)
    everything = Candidates.all_of(sources)
    spare = _spare_drive(everything, frames, random) if held_out and not validation else None
    pool = [place for place in everything.places if everything.drive(place) != spare]
    drawn = dict(Candidates(sources, pool).draw(frames, random))
    if len(drawn) < frames:
        kept = [place for place in everything.places if everything.drive(place) == spare]
        drawn |= Candidates(sources, kept).draw(frames - len(drawn), random)
    if not drawn:
        raise SdsmError(
            f"none of the {len(everything.places)} frames has both returns and labels. Labels need "
            f"a moving vehicle and poses under which the sweeps overlap. {_WHAT_TO_RECORD}"
        )
    if len(drawn) < frames:
        _log.warning("--frames is %d, and only %d can be used", frames, len(drawn))
    fitted = {place: drawn[place] for place in sorted(drawn)}
    if validation:
        used = set(map(everything.identity, drawn))
        given = Candidates.all_of(validation)
        places = [place for place in given.places if given.identity(place) not in used]
        return Split(fitted, Candidates(validation, places), VALIDATION)
    rest = [place for place in everything.places if place not in drawn]
    seen = {everything.drive(place) for place in drawn}
    unseen = Candidates(sources, [place for place in rest if everything.drive(place) not in seen])
    if held_out and next(unseen.draw(1, random), None):
        return Split(fitted, unseen, OTHER_DRIVES)
    origin = "the rest of the data" if unseen.places else "the drives that were fitted"
    return Split(fitted, Candidates(sources, rest), origin)


def _spare_drive(candidates: Candidates, frames: int, random: np.random.Generator) -> str | None:
    """A drive to hold out: one that leaves enough frames to fit, and at least half of all."""
    drives, sizes = np.unique(list(map(candidates.drive, candidates.places)), return_counts=True)
    possible = drives[sizes.sum() - sizes >= np.maximum(frames, sizes)]
    return str(random.choice(possible)) if len(possible) else None
