"""The stages joined into one ONNX model."""

from onnx import ModelProto, TensorProto, helper

from sdsm_ros import __version__
from sdsm_ros.backends import tables
from sdsm_ros.backends.constants import PREFILTER_SPACINGS
from sdsm_ros.backends.onnx import images, lattice, prefilter, quadrants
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

    A model with a lattice takes `step`, or without one, the step that suits each frame.
    """
    check_size(height, width)
    steps = steps_of(model) if model.kind.lattice(model) else []
    if step is not None and step not in steps:
        allowed = ", ".join(map(str, steps)) or "none, as it has no lattice"
        raise SdsmError(f"the step is {step}, and this model takes {allowed}")
    size, graph = (height, width), Graph()
    dense = _complete(
        Tensor(graph, "rgb"), Tensor(graph, "sparse"), model, size, [step] if step else steps
    )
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
        doc_string=model.description,
    )
    helper.set_model_props(exported, {ONNX_METADATA_KEY: dump_model(model)})
    return exported


def _complete(
    rgb: Tensor, sparse: Tensor, model: Model, size: images.Size, steps: list[int]
) -> Tensor:
    graph = rgb.graph
    graph.stage = "returns"
    depth, levels = images.returns(sparse, size), images.levels_of(rgb, size)
    returns = prefilter.Returns(depth, model, size)
    graph.stage = "survey"
    found = (
        survey(depth, model.quadrants.reach, size) if "survey" in model.kind.on_returns else None
    )
    graph.stage = "prefilter"
    most = found.spacing * float(PREFILTER_SPACINGS) if found and steps else None
    hidden = prefilter.hidden_shares(returns, model.prefilter, most)
    flat_trust = prefilter.prefilter(returns, hidden, model.prefilter)
    trust = returns.image(flat_trust)
    if found:
        isolated = found.returns.image(found.isolated.as_float()) > 0.0
        trust = isolated.choose(tables.TRUST_FLOOR, trust)
        hidden = found.returns.padded(hidden, 0.0)

    def at_a_step(steps: list[int]) -> Tensor:
        assert found is not None
        if len(steps) > 1:
            fits = (found.pitch * model.quadrants.lattice >= float(steps[1])).reshape(1)
            return graph.either(fits, lambda: at_a_step(steps[1:]), lambda: at_a_step(steps[:1]))
        u = lattice.complete(found, hidden, levels, depth, model, steps[0])
        u = images.clamp_to_returns(u, depth)
        return (u * (trust * -1.0 + 1.0) + trust * depth).reshape(*size)

    if steps:
        return at_a_step(steps)
    graph.stage = "guide"
    guide = images.bank(images.lab(levels, size), model.guide_bank)
    graph.stage = "seed"
    if found:
        first_guess = quadrants.seed(found, hidden, guide, model)
    else:
        first_guess = window.seed(returns, flat_trust, guide, model)
    graph.stage = "fill"
    u = images.fill(first_guess, size)
    graph.stage = "amle"
    u = images.amle(u, depth, trust, guide, model, size)
    graph.stage = "output"
    return images.clamp_to_returns(images.bank(u, model.depth_bank), depth).reshape(*size)
