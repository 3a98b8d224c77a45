"""The stages joined into one ONNX model."""

from onnx import ModelProto, TensorProto, helper

from sdsm_ros import __version__
from sdsm_ros.backends import tables
from sdsm_ros.backends.constants import PREFILTER_SPACINGS
from sdsm_ros.backends.onnx import images, lattice, prefilter
from sdsm_ros.backends.onnx.graph import OPSET, Graph, Tensor
from sdsm_ros.backends.onnx.survey import survey
from sdsm_ros.backends.onnx.window import seed as window
from sdsm_ros.errors import SdsmError
from sdsm_ros.model import Model, dump_model
from sdsm_ros.model.lattice import steps_of
from sdsm_ros.model.storage import ONNX_METADATA_KEY
from sdsm_ros.returns import check_size


def to_onnx(model: Model, height: int, width: int, step: int | None = None) -> ModelProto:
    """Inputs `rgb` (H×W×3 uint8) and `sparse` (H×W float32), output `depth` (H×W float32).

    The quadrant seed takes `step`, or without one, the step that suits each frame.
    """
    check_size(height, width)
    steps = steps_of(model) if model.has_quadrant_seed else []
    if step is not None and step not in steps:
        allowed = ", ".join(map(str, steps)) or "none, as it has no lattice"
        raise SdsmError(f"the step is {step}, and this model takes {allowed}")
    size, graph = (height, width), Graph()
    graph.stage = "returns"
    depth = images.returns(Tensor(graph, "sparse"), size)
    levels = images.levels_of(Tensor(graph, "rgb"), size)
    if steps:
        dense = _by_quadrants(levels, depth, model, size, [step] if step else steps)
    else:
        dense = _by_window(levels, depth, model, size)
    body = helper.make_graph(
        [*graph.operations, helper.make_node("Identity", [dense.name], ["depth"], "output/depth")],
        "sdsm",
        [
            helper.make_tensor_value_info("rgb", TensorProto.UINT8, [*size, 3]),
            helper.make_tensor_value_info("sparse", TensorProto.FLOAT, size),
        ],
        [helper.make_tensor_value_info("depth", TensorProto.FLOAT, size)],
        list(graph.constants.values()),
    )
    # The oldest file version that holds the opset, so that older runtimes load it.
    exported = helper.make_model_gen_version(
        body,
        opset_imports=[helper.make_opsetid("", OPSET)],
        producer_name="sdsm_ros",
        producer_version=__version__,
        doc_string=f"{model.description}\n{model.terms}".strip(),
    )
    helper.set_model_props(exported, {ONNX_METADATA_KEY: dump_model(model)})
    return exported


def _by_quadrants(
    levels: Tensor, depth: Tensor, model: Model, size: images.Size, steps: list[int]
) -> Tensor:
    graph, returns = depth.graph, prefilter.ReturnWindows(depth, model, size)
    graph.stage = "survey"
    found = survey(depth, model.quadrants.reach, size)
    graph.stage = "prefilter"
    most = found.spacing * float(PREFILTER_SPACINGS)
    hidden = prefilter.hidden_shares(returns, model.prefilter, most)
    trust = returns.image(prefilter.prefilter(returns, hidden, model.prefilter))
    isolated = found.returns.image(found.isolated.as_float()) > 0.0
    trust = isolated.choose(tables.TRUST_FLOOR, trust)
    hidden = found.returns.padded(hidden, 0.0)

    def at_a_step(steps: list[int]) -> Tensor:
        if len(steps) > 1:
            fits = (found.pitch * model.quadrants.lattice >= float(steps[1])).reshape(1)
            return graph.either(fits, lambda: at_a_step(steps[1:]), lambda: at_a_step(steps[:1]))
        u = lattice.complete(found, hidden, levels, depth, model, steps[0])
        u = images.clamp_to_returns(u, depth)
        return (u * (trust * -1.0 + 1.0) + trust * depth).reshape(*size)

    return at_a_step(steps)


def _by_window(levels: Tensor, depth: Tensor, model: Model, size: images.Size) -> Tensor:
    graph, returns = depth.graph, prefilter.ReturnWindows(depth, model, size)
    graph.stage = "prefilter"
    hidden = prefilter.hidden_shares(returns, model.prefilter)
    trust = prefilter.prefilter(returns, hidden, model.prefilter)
    graph.stage = "guide"
    guide = images.bank(images.lab(levels, size), model.guide_bank)
    graph.stage = "seed"
    first_guess = window.seed(returns, trust, guide, model)
    graph.stage = "fill"
    u = images.fill(first_guess, size)
    graph.stage = "amle"
    u = images.amle(u, depth, returns.image(trust), guide, model, size)
    graph.stage = "output"
    return images.clamp_to_returns(images.bank(u, model.depth_bank), depth).reshape(*size)
