"""A design as an ONNX model."""

import json
import os

from onnx import helper

import fewsense
from fewsense import _core, _native
from fewsense.export.onnx_graph import FLOAT, Graph, Tensor
from fewsense.export.onnx_maps import absurd_counts, calibrated
from fewsense.export.onnx_pipeline import pipeline_outputs
from fewsense.export.stages import Fields, decoder_of, usual_counts
from fewsense.io.writing import atomic

_OPSET, _IR_VERSION = 17, 8


def _poisson_outputs(model: Fields, readings: Tensor) -> Tensor:
    live = (readings >= 0) & absurd_counts(usual_counts(model), readings)("Not")
    counts, response = live.where(readings, 0), readings.graph.constant(model["response"])
    total = counts.sum()
    decays = (live.cast() @ response + model["rate"])("Log")
    scores = counts @ (response + 1e-12)("Log") - (total + model["shape"]) * decays
    evidence = (total.max(model["least_total"]) + 1)("Pow", -model["exponent"])
    return calibrated(model["probabilities"], scores * evidence)


def write_onnx(design: _core.Design, path: str | os.PathLike[str]) -> None:
    """Writes a model from `readings` to `outputs`, both float32 with a row for each sample."""
    decoder, graph = decoder_of(design), Graph()
    readings = Tensor(graph, "readings").cast()
    if "transforms" in decoder:
        outputs = pipeline_outputs(decoder, readings, design.n_readings)
    elif design.recipe.task == "count_classifier":
        outputs = _poisson_outputs(decoder, readings)
    else:
        raise ValueError(
            "ONNX holds the decoders of sensors, projections and count classifiers, without a "
            "cascade or a series' state; export this one as C"
        )
    graph.nodes.append(helper.make_node("Cast", [outputs.name], ["outputs"], to=FLOAT))
    ends = [
        [helper.make_tensor_value_info(name, FLOAT, ["samples", width])]
        for name, width in (("readings", design.n_readings), ("outputs", design.n_outputs))
    ]
    model = helper.make_model(
        helper.make_graph(graph.nodes, design.recipe.task, ends[0], ends[1], graph.constants),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="fewsense",
        producer_version=fewsense.__version__,
    )
    names = {"reading_names": _native.reading_names(design), "output_names": design.output_names}
    helper.set_model_props(model, {key: json.dumps(texts) for key, texts in names.items()})
    with atomic(path) as draft:
        draft.write_bytes(model.SerializeToString())
