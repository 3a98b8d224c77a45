"""The stages joined into one ONNX model."""

from onnx import ModelProto, TensorProto, helper

from sdsm_ros import __version__
from sdsm_ros.backends import tables
from sdsm_ros.backends.onnx import images, prefilter, quadrants
from sdsm_ros.backends.onnx.graph import OPSET, Graph, Tensor
from sdsm_ros.backends.onnx.survey import survey
from sdsm_ros.backends.onnx.window import seed as window
from sdsm_ros.model import Model, dump_model
from sdsm_ros.model.storage import ONNX_METADATA_KEY
from sdsm_ros.returns import check_size


def to_onnx(model: Model, height: int, width: int) -> ModelProto:
    """Inputs `rgb` (H×W×3 uint8) and `sparse` (H×W float32), output `depth` (H×W float32)."""
    check_size(height, width)
    size, graph = (height, width), Graph()
    dense = _complete(Tensor(graph, "rgb"), Tensor(graph, "sparse"), model, size)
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


def _complete(rgb: Tensor, sparse: Tensor, model: Model, size: images.Size) -> Tensor:
    graph = rgb.graph
    graph.stage = "returns"
    depth = images.returns(sparse, size)
    returns = prefilter.Returns(depth, model, size)
    graph.stage = "guide"
    guide = images.bank(images.lab(rgb, size), model.guide_bank)
    graph.stage = "prefilter"
    hidden = prefilter.hidden_shares(returns, model.prefilter)
    flat_trust = prefilter.prefilter(returns, hidden, model.prefilter)
    trust = returns.image(flat_trust)
    if model.has_quadrant_seed:
        graph.stage = "survey"
        found = survey(depth, model.quadrants.reach, size)
        isolated = found.returns.image(found.isolated.as_float()) > 0.0
        trust = isolated.choose(tables.TRUST_FLOOR, trust)
        graph.stage = "seed"
        first_guess = quadrants.seed(found, found.returns.padded(hidden, 0.0), guide, model)
    else:
        graph.stage = "seed"
        first_guess = window.seed(returns, flat_trust, guide, model)
    graph.stage = "fill"
    u = images.fill(first_guess, size)
    graph.stage = "amle"
    u = images.amle(u, depth, trust, guide, model, size)
    graph.stage = "output"
    return images.clamp_to_returns(images.bank(u, model.depth_bank), depth).reshape(*size)
