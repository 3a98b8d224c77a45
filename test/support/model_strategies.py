"""Hypothesis strategies that cover the parameters' whole ranges."""

import math
from dataclasses import replace

import numpy as np
from hypothesis import strategies as st

from sdsm_ros.model import Gabor, Mask, Model, Network, Seed, Sensor
from sdsm_ros.model.network import WEIGHTS
from sdsm_ros.model.parameters import MASK_WEIGHT, MAX_FILTERS, SECTIONS
from sdsm_ros.model.spec import specs


def values(spec, cap=math.inf):
    if spec.choices:
        return st.sampled_from(spec.choices)
    if spec.is_integer:
        return st.integers(int(spec.low), int(min(spec.high, cap)))
    return st.one_of(
        st.sampled_from([spec.default, spec.low, spec.high]),
        st.floats(*(spec.search or (spec.low, spec.high))),
        st.floats(spec.low, spec.high),
    )


def sections(kind, cap=math.inf):
    """A seed is of the window kind, which goes with any other section."""
    drawn = {name: values(spec, cap) for name, spec in specs(kind).items() if name != "kind"}
    return st.builds(kind, **drawn)


def models(cap=math.inf):
    """`cap` limits the whole numbers, to keep the oracle quick."""
    masks = st.builds(Mask, st.tuples(*[values(MASK_WEIGHT)] * 9))
    return st.builds(
        Model,
        reversible=st.floats(0, 1),
        gabor=st.lists(sections(Gabor), min_size=1, max_size=min(MAX_FILTERS, cap)),
        masks=st.lists(masks, min_size=1, max_size=min(MAX_FILTERS, cap)),
        **{name: sections(kind, cap) for name, kind in SECTIONS.items()},
    )


_CLEANING = {"noise": 0.05, "outline": 14.0, "corners": True}


def with_quadrant_seed(model, seed=0, lattice=0.0):
    """With random weights, so that every input of the network matters."""
    weights = np.random.default_rng(seed).normal(0, 0.3, WEIGHTS)
    return replace(
        model,
        seed=Seed(kind="quadrant"),
        quadrants=replace(model.quadrants, lattice=lattice, **(_CLEANING if lattice else {})),
        sensor=Sensor(focal_px=700),
        network=Network(tuple(weights.tolist())),
    )


def quadrant_model(lattice=0.0, **sections):
    return with_quadrant_seed(Model(**sections), lattice=lattice)
