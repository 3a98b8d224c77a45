"""How launch arguments are read. It does not import launch, so tests can load it."""

import difflib
import json
import re
import subprocess

import yaml

TOPICS = {
    "image": "Image or CompressedImage",
    "sparse_depth": "Sparse depth image, for input:=depth",
    "points": "PointCloud2, for input:=points. Commas separate those of several LiDARs",
    "camera_info": "CameraInfo",
    "depth_info": "CameraInfo of sparse_depth, if that is another camera's",
    "odometry": "Odometry, for motion correction and the held scene",
}
# The node logs this once it has started.
NODE_IS_UP = b"; pairing "
_READ_BY_LAUNCH = (
    "launch-prefix",
    "launch-prefix-filter",
    "emulate_tty",
    "sigterm_timeout",
    "sigkill_timeout",
)


def ask_package(sdsm_check):
    """The node's parameters and environment, from the Python that the node will run in."""
    answer = subprocess.run([sdsm_check, "--for-launch"], stdout=subprocess.PIPE, check=False)
    if answer.returncode:
        raise RuntimeError(
            "sdsm_ros cannot start, for the reason above. Run `ros2 run sdsm_ros sdsm_check`, "
            "and see Troubleshooting in docs/install.md"
        )
    return json.loads(answer.stdout.splitlines()[-1])


def parameter_value(name, text, default):
    """An argument in the type of its parameter. The node checks its range."""
    if isinstance(default, str):
        return text
    if isinstance(default, bool):
        if text.lower() not in ("true", "false"):
            raise ValueError(f"{name} must be true or false, not {text!r}")
        return text.lower() == "true"
    try:
        number = float(text)
    except ValueError:
        return text  # a word that the node knows, or refuses
    whole = isinstance(default, int) and number.is_integer() and abs(number) < 2**53
    return int(number) if whole else number


def topics_of(given, values):
    """The remappings. All but the first of a list in `points` join `values` as more_points."""
    first, *more = re.findall(r"[^\s,\[\]'\"]+", given["points"]) or ["points"]
    if more:
        values["more_points"] = ",".join(filter(None, [*more, values.get("more_points")]))
    return {**given, "points": first}


def with_values(text, values):
    """A parameter file with these values wherever it sets them.

    Passing them after the file is not enough: ROS prefers a block for the node by name, and keeps
    the file's 0 against an argument's 0.1, as their types differ.
    """

    def visit(block, holds_parameters):
        if not isinstance(block, yaml.MappingNode):
            return
        for index, (key, value) in enumerate(block.value):
            if not holds_parameters:
                visit(value, key.value == "ros__parameters")
            elif key.value in values:
                new = values[key.value]
                style = '"' if isinstance(new, str) else None
                block.value[index] = key, yaml.compose(yaml.safe_dump(new, default_style=style))

    document = yaml.compose(text)  # as nodes, so that every other value keeps its spelling
    visit(document, False)
    return yaml.serialize(document, allow_unicode=True, width=1 << 20) if document else text


def check_names(command_line, known, is_included):
    """Refuse a `name:=value` that nothing reads.

    In a file that another includes, it may be meant for that one. So there, only a near miss
    counts, and only for a warning, which this returns.
    """
    complaints = []
    for name in (argument.partition(":=")[0] for argument in command_line if ":=" in argument):
        if name in known or name in _READ_BY_LAUNCH:
            continue
        near = difflib.get_close_matches(name, known, 1, 0.85 if is_included else 0.6)
        if near or not is_included:
            hint = f"did you mean {near[0]}?" if near else "--show-args lists them"
            complaints.append(f"{name} is not a launch argument of sdsm_ros: {hint}")
    if complaints and not is_included:
        raise ValueError("; ".join(complaints))
    return complaints


def was_misconfigured(status, has_been_up):
    """Whether to stop the launch. A configuration that has worked once is worth another try."""
    return status > 0 and not has_been_up
