"""The two kinds of seed, each with its stages and its defaults."""

from typing import NamedTuple

from sdsm_ros.returns import AUTO_GAP

# The paper's Fig. 1 is a kind's stages `on_returns`, and then these. The guide is Lab, a bank and
# max-pooling, and the output is the other bank.
ON_IMAGE = ("guide", "seed", "fill", "amle", "output")


class SeedKind(NamedTuple):
    edges: str  # what the option's `auto` means
    auto_gap_px: int  # and what AUTO_GAP means
    on_returns: tuple[str, ...]  # the stages that need no image
    on_image_sharp: tuple[str, ...]  # those after them, for sharp depth
    sharpening: tuple[str, ...]  # those that turn smooth depth into sharp depth


SEED_KINDS = {
    # The returns in a window that is tuned to one spacing: the paper's model.
    "window": SeedKind("smooth", 32, ("returns", "prefilter"), (*ON_IMAGE, "unramp"), ("unramp",)),
    # The nearest return in each quadrant, weighed by a network on a lattice. It suits any spacing.
    "quadrant": SeedKind(
        "sharp", AUTO_GAP, ("returns", "survey", "prefilter"), ON_IMAGE, ON_IMAGE[1:]
    ),
}
