"""The fixed numbers that the back ends share. docs/method.md explains those of the seed."""

PINHOLE, RATIONAL, EQUIDISTANT = range(3)  # the kinds of lens
LONGEST_SWEEP_S = 1.0

# A return's neighbours, by 90° cone. A direction's opposite differs in the lowest bit.
LEFT, RIGHT, UP, DOWN = range(4)

SUSPECT_RATIO = 1.25  # a return this much nearer than its neighbours needs support
SUPPORT_SHARE = 0.03
SUPPORT_M = 0.005
POLE_HALF_WIDTH = 2  # support counts from four times as far within so many pixels of an axis

LINE_STEPS = 4  # a power of two, so that every precision samples the same pixels
MAX_LOGIT = 20.0
GROUND_SLOPE = 0.3  # times 1/f: the slope at which the network's input for it is one half
ERROR_SHARE = 0.004  # a value's expected error, as a share of it, at its return
ERROR_PER_RADIAN = 0.4  # and how that grows with the angle from the return
HALVING_ERROR_M = 0.5  # the expected error at which confidence is one half
BEYOND_CANDIDATES = 1.02  # how far sharp depth may lie outside its candidates' depths
OUTVOTED = 2.0  # a pixel changes surface where one side has this many times the other weight
RETURN_CONFIDENCE = 0.5  # of a return that sharp depth would otherwise lose
ISOLATED_CONFIDENCE = 0.01

# Of the quadrant seed's lattice.
PREFILTER_SPACINGS = 4  # bounds the window, so that dense returns cost no more each
LAB_PER_LEVEL = 0.05  # squared, for the three bytes of a grey pixel
BLANK_CLAIM = 0.25  # a blank site's claim on a pixel, against that of a site with depth
SILENT_CONTRAST = 30  # levels by which a thing that returns no beam differs from both of its sides
SILENT_GAPS = 5  # and how many times wider than there the gap between the returns is
SILENT_BEHIND = 0.95  # nearer than this share of the depth there, a site has its own returns
TIE_BREAK = 0.001  # off each later site's claim, so that rounding decides no tie
