"""`Model.info`."""

from __future__ import annotations

from . import _core
from ._costs import Tally
from ._errors import InvalidGraphError
from ._model import Model, _shape_option
from ._report import ValueInfo, _Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._model import _Shapes


class Info(_Record):
    """A model's interface, operators, size and cost. docs/info.md describes each field."""

    __slots__ = (  # noqa: RUF023
        "producer",
        "producer_version",
        "ir_version",
        "opsets",
        "inputs",
        "outputs",
        "nodes",
        "operators",
        "parameters",
        "weights",
        "file_bytes",
        "external_bytes",
        "macs",
        "macs_by_operator",
        "macs_formula",
        "assumed_sizes",
        "uncounted",
    )
    producer: str | None
    producer_version: str | None
    ir_version: int
    opsets: dict[str, int]
    inputs: list[ValueInfo]
    outputs: list[ValueInfo]
    nodes: int
    operators: dict[str, int]
    parameters: int
    weights: dict[str, dict[str, int]]
    file_bytes: int | None
    external_bytes: int
    macs: int | None
    macs_by_operator: dict[str, int]
    macs_formula: str | None
    assumed_sizes: dict[str, int]
    uncounted: list[dict[str, str | None]]


def _add_interface(info: Info, model: Model) -> None:
    summary = model._summary()
    info.producer = summary["producer"] or None
    info.producer_version = summary["producer_version"] or None
    info.ir_version = summary["ir_version"]
    info.opsets = {domain or "ai.onnx": version for domain, version in summary["opsets"]}
    info.inputs, info.outputs = model.inputs, model.outputs
    counts = model._operator_counts().items()
    info.operators = dict(sorted(counts, key=lambda item: (-item[1], item[0])))
    info.nodes = sum(info.operators.values())


def _add_sizes(info: Info, model: Model) -> None:
    tensors, file_bytes, info.external_bytes = model._call(_core.measure_weights, model._handle)
    info.file_bytes = file_bytes if file_bytes >= 0 else None
    weights: dict[str, dict[str, int]] = {}
    for dtype, elements, size in tensors:
        totals = weights.setdefault(dtype, {"parameters": 0, "bytes": 0})
        totals["parameters"] += elements
        totals["bytes"] += size
    info.weights = dict(sorted(weights.items(), key=lambda item: (-item[1]["bytes"], item[0])))
    info.parameters = sum(totals["parameters"] for totals in weights.values())


def _add_costs(info: Info, model: Model, options: tuple[bytes, ...]) -> None:
    try:
        costs, typical_costs, assumed = model._call(_core.count_costs, model._handle, options)
    except InvalidGraphError as error:
        reason = str(error).removeprefix(f"{model._path}: ")
        info.macs = info.macs_formula = None
        info.macs_by_operator, info.assumed_sizes = {}, {}
        info.uncounted = [{"node": None, "op": None, "reason": f"the graph is invalid: {reason}"}]
        return
    general = Tally(costs)
    tally = Tally(typical_costs) if assumed else general
    info.macs_by_operator = tally.by_operator()
    info.macs = sum(info.macs_by_operator.values())
    # Sizes may decide a branch, or reveal a shape, which the formula then knows nothing of.
    is_whole = general.uncounted == tally.uncounted and not general.chose_a_branch
    info.macs_formula = general.formula() if is_whole else None
    info.assumed_sizes = {} if costs == typical_costs else dict(assumed)
    info.uncounted = [{"node": n, "op": op, "reason": why} for n, op, why in tally.uncounted]


def describe(model: Model, input_shapes: _Shapes | None = None) -> Info:
    options = tuple(_shape_option(name, shape) for name, shape in (input_shapes or {}).items())
    info = Info()
    with model._lock:
        _add_interface(info, model)
        _add_sizes(info, model)
        _add_costs(info, model, options)
    return info
