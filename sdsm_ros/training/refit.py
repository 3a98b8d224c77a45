"""--fit-weights: which frames the network is refitted on, before the swarm starts."""

from collections.abc import Collection, Sequence

from sdsm_ros.datasets import Dataset
from sdsm_ros.datasets.dataset import Selection, WithoutTruth
from sdsm_ros.datasets.layers.hiding import Hidden
from sdsm_ros.training.selection import OTHER_DRIVES, Candidates, Place, Split


def frames_for_network(
    sources: Sequence[Dataset], chosen: Split, scored: Collection[Place] | None
) -> list[Dataset]:
    """All but the held-out frames that will be `scored`, where None is every one of them."""
    held_out, everything = chosen.held_out, Candidates.all_of(sources)
    if scored is None or chosen.held_out_from == OTHER_DRIVES:
        scored = held_out.places
    barred = set(map(held_out.identity, scored))
    free = [
        place
        for place in everything.places
        if place in chosen.fitted or everything.identity(place) not in barred
    ]
    selections = [
        # The fit hides returns in many patterns itself, so it takes the whole scans.
        Selection(
            WithoutTruth(source.base) if isinstance(source, Hidden) else source,
            [place.position for place in free if place.source == number],
        )
        for number, source in enumerate(sources)
    ]
    return [selection for selection in selections if len(selection)]
