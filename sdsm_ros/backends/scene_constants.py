"""The fixed numbers of the held scene. Its unit is a cell of the image, and colours are levels of a
byte. docs/scene.md explains them."""

# What is known of a held return.
PASSING = -1  # another has its cell, so it only marks, in its own sweep
UNCONFIRMED = 0  # no other return supports it yet, as with rain
SHOWN = 1  # it is among the frame's returns
RESTING = 2  # hidden, out of view or in doubt: it marks a costmap, and gives no depth
LEFT_PLACE = 3  # the LiDAR saw it leave. For some frames, it may clear a costmap
LOST = 4  # the same, but only its colour or a vote says so
DROPPED = 5

PLANE_CELLS = 2  # a plane is spanned by the cells this far to each side
# A tolerance is so many times the range noise, and a share of the depth.
FLAT_NOISES, FLAT_SHARE = 0.5, 0.002  # how far those cells may lie off it
FIT_NOISES, FIT_SHARE = 1.5, 0.002  # the distance from a plane at which a return counts less
FIT_SUMS = 6 * 7 + 2

NEIGHBOUR_CELLS = 7  # how far a cell looks for current returns
APART_NOISES, APART_SHARE = 3.0, 0.03  # depths that differ by more are of two surfaces
PASSING_SHARE = 1 / 128  # in place of that share, for a return to mark beside that of its cell
COVERING_SHARE = 0.75  # a neighbour this much nearer, and of the same colour, may cover a return
UNCONFIRMED_SWEEPS = 5
SMOOTHING = 0.9  # how far a new return moves to the flat depth around it, which has less noise

FACE_BINS = 256  # of each side of the cube on which a LiDAR's rays are charted
PASSED_NOISES, PASSED_SHARE = 4.0, 0.08  # a ray that ends this far beyond went through a return

DARKEST, BRIGHTEST = 12, 250  # past these, a pixel cannot show a change
GAIN_BINS, BINS_PER_OCTAVE = 257, 64  # of the ratios of brightness, now to before
STEADY_BINS = 12  # most ratios are this near their median, unless the light has changed
COLOUR_UPTAKE = 0.25  # of the image's colour, by a return that still matches

CUBE_M, CUBE_SLOTS = 0.3, 1 << 15
# All of a cube's returns have left if rays just saw the first share go, or the second has gone.
LEFT_PERCENT, GONE_PERCENT = 40, 85
OUTVOTED_SWEEPS, YOUNG_SWEEPS = 4, 10  # older returns have outlasted whoever walks, or lingers
COVER_CELLS = 2  # how far from something that newly covers the background none of that is shown

HELD_VOXEL_M, GROWTH_M = 1 / 32, 4.0  # for resting returns. The edge doubles with each 2× of that
VOXEL_SLOTS = 1 << 18
MOST_HELD = 1 << 17

CLEARING_SWEEPS = 8
CLEARED_BEYOND_M = 0.35  # a costmap stops two cells short of a ray's end
CLEARING_RINGS = 6  # of pixels around a place: if one has its colour, it has only shifted
RIM_M = 0.15  # a place this near to the view may be cleared, as a costmap's voxel is as large
BLACKISH = 60  # a thing this dark may return no beam, so it shows no free space
