"""--fit-weights: which frames the network is refitted on, and which are kept from it."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from sdsm_ros.io.datasets import Dataset
from sdsm_ros.io.datasets.dataset import NEIGHBOURING_SWEEPS, Selection, WithoutTruth
from sdsm_ros.io.datasets.layers.hiding import Hidden
from sdsm_ros.training.selection import OTHER_DRIVES, VALIDATION, Candidates, Place, Split

_STRETCHES, _STRETCHES_PER_FITTED = 12, 3


def in_stretches(sources: Sequence[Dataset], chosen: Split) -> Split:
    """The network sees many frames, and a frame between two of those is no test of it.

    So every second stretch is held out, unless the swarm has a frame there. Only its middle is
    scored.
    """
    if chosen.held_out_from in (OTHER_DRIVES, VALIDATION):
        return chosen
    everything, stretches = Candidates.all_of(sources), list[list[Place]]()
    for _, run in groupby(everything.places, lambda at: (at.source, everything.drive(at))):
        places = list(run)
        fitted = sum(place in chosen.fitted for place in places)
        count = min(max(_STRETCHES, _STRETCHES_PER_FITTED * fitted), len(places))
        was_held = False
        for part in np.array_split(np.arange(len(places)), count):
            stretch = places[part[0] : part[-1] + 1]
            if was_held := not was_held and chosen.fitted.keys().isdisjoint(stretch):
                stretches.append(stretch)
    middles = [at for each in stretches for at in each[len(each) // 4 : len(each) - len(each) // 4]]
    return replace(
        chosen,
        held_out=Candidates(sources, middles),
        held_out_from="stretches that were kept from the fit",
        stretch_of={at: number for number, each in enumerate(stretches) for at in each},
    )


def frames_for_network(sources: Sequence[Dataset], chosen: Split, is_scored: bool) -> list[Dataset]:
    held_out, everything = chosen.held_out, Candidates.all_of(sources)
    barred = set(map(held_out.identity, [*held_out.places, *chosen.stretch_of] * is_scored))
    free = [
        place
        for place in everything.places
        if place in chosen.fitted or everything.identity(place) not in barred
    ]
    selections = [
        Selection(
            _as_measured(source),
            [place.position for place in free if place.source == number],
        )
        for number, source in enumerate(sources)
    ]
    return [selection for selection in selections if len(selection)]


def _as_measured(source: Dataset) -> Dataset:
    """The fit hides returns in many patterns itself, so it takes whole scans, and no labels."""
    whole = source.base if isinstance(source, Hidden) else source
    is_own = whole is not source or source.truth_kind == NEIGHBOURING_SWEEPS
    return WithoutTruth(whole) if is_own else source
