"""Why a frame gets one sweep, although it was to have more."""

NO_CAMERA, NO_STAMPS, TIME_JUMP = "no_calibration", "no_stamps", "time_jump"
POSE_JUMP, MISMATCH, CORRIDOR = "pose_jump", "mismatch", "corridor"

EXPLANATIONS = {
    NO_CAMERA: "it has no calibration",
    NO_STAMPS: "it has no stamp",
    TIME_JUMP: "time went back, or the frame before is too long ago",
    POSE_JUMP: "the pose jumped, as after a loop closure",
    MISMATCH: "the sweep does not match the scene before: the pose is wrong, or much has moved",
    CORRIDOR: "it has no pose, and its scene does not show the motion, as in a corridor",
}


class Untrusted(Exception):
    """Its argument is one of the causes."""
