"""Explain a failed export in terms of the user's model. Nothing costly is done until it fails."""

from __future__ import annotations

import contextlib
import copy
import re
import traceback
import warnings
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import torch

from onnxfix._errors import Error, OpsetError
from onnxfix._model import Model
from onnxfix.torch import _failures, _versions
from onnxfix.torch._diagnosing import _collecting, _noise, _obstacles, _origins, _wording
from onnxfix.torch._diagnosing._obstacles import Obstacle
from onnxfix.torch._diagnosing._places import Locator, Place, causes, python_frames
from onnxfix.torch._request import Request
from onnxfix.torch._state import replaced
from onnxfix.torch._versions import DYNAMO, TORCHSCRIPT

_Fix = Callable[[Model], object]
_SAVED_REPORT = re.compile(r"Error report has been saved to '.*'\.")

# Where tracing failed. On old torch the frames are cleared before the error gets out.
_tracing_failed_at: weakref.WeakKeyDictionary[Request, Place] = weakref.WeakKeyDictionary()


@contextlib.contextmanager
def explaining(request: Request, exporter: str) -> Iterator[None]:
    """Surround one exporter's attempt."""
    with contextlib.ExitStack() as stack:
        if not request.option("verbose"):
            stack.enter_context(_noise.reduced(exporter))
        if exporter == TORCHSCRIPT:
            stack.enter_context(_keeping_origins(request))
        yield


def _keeping_origins(request: Request) -> contextlib.AbstractContextManager[None]:
    utils = _versions.torchscript_utils()
    stock = utils._model_to_graph

    def to_graph(*args: Any, **kwargs: Any) -> Any:
        _tracing_failed_at.pop(request, None)
        try:
            result = stock(*args, **kwargs)
        except Exception as error:
            _tracing_failed_at[request] = _place_of(request, error)
            raise
        _origins.traced_graphs[request] = result[0]
        return result

    return replaced(utils, "_model_to_graph", to_graph)


def failure(request: Request, failures: dict[str, Exception], fix: _Fix) -> BaseException:
    """Make one error that lists all that stops each exporter. This may export again."""
    obstacles = {
        exporter: _all_obstacles(request, exporter, error, fix)
        for exporter, error in failures.items()
    }
    if len(failures) == 1:
        _offer_other_exporter(request, obstacles, fix)
    groups = _wording.groups(obstacles)
    notes = [note for error in failures.values() for note in _SAVED_REPORT.findall(str(error))]
    message = _wording.message(groups, list(failures), request.opset)
    blockers = tuple(group.as_blocker() for group in groups)
    return _failures.combined(failures, "\n\n".join([message, *notes]), blockers)


def brief(request: Request, exporter: str, error: Exception) -> str:
    """Say in a sentence why an exporter was given up."""
    groups = _wording.groups({exporter: _first_obstacles(request, exporter, error)})
    return f"The {exporter} exporter failed: {_wording.sentence(groups)}"


def _first_obstacles(request: Request, exporter: str, error: Exception) -> list[Obstacle]:
    """Return what the error itself tells."""
    if isinstance(error, Error):
        refused = isinstance(error, OpsetError) and _collecting.refusals(error, lambda _: None)
        return refused or [Obstacle(None, str(error), (), Place())]
    place = _tracing_failed_at.get(request) if exporter == TORCHSCRIPT else None
    place = place or _place_of(request, error)
    node = _fx_node_of(error) if place.module is None else None
    if node is None:
        return [_obstacles.of_capture(error, place)]
    place = Locator(request.model).of_fx_node(node)
    return [_obstacles.of_translation(_collecting.operator_of(node), error, place)]


def _all_obstacles(request: Request, exporter: str, error: Exception, fix: _Fix) -> list[Obstacle]:
    first = _first_obstacles(request, exporter, error)
    if isinstance(error, (Error, MemoryError)) and not isinstance(error, OpsetError):
        return first
    in_forward = first[0].operator is None and first[0].place.module is not None
    eager_error = _error_in_pytorch(request) if in_forward else None
    if eager_error is not None and _place_of(request, eager_error).source == first[0].place.source:
        reason = f"the model fails in PyTorch too, on these inputs: {_obstacles.plain(eager_error)}"
        return [Obstacle(None, reason, (), first[0].place)]
    if in_forward or type(error).__name__ == "TorchExportError":
        return first  # There is no graph to look further in.
    return _collecting.collect(request, exporter, fix).obstacles or first


def _offer_other_exporter(
    request: Request, obstacles: dict[str, list[Obstacle]], fix: _Fix
) -> None:
    """Where the user chose the exporter, try the other, and offer it for the lines it gets past."""
    ((chosen, met),) = obstacles.items()
    other = DYNAMO if chosen == TORCHSCRIPT else TORCHSCRIPT
    is_possible = other in _versions.exporters() and not _versions.is_exported_program(
        request.model
    )
    # TorchScript gets past what torch.export cannot capture by freezing it, which is no remedy.
    if not is_possible or not any(obstacle.operator for obstacle in met):
        return
    both = copy.copy(request)
    both.exporters = (chosen, other)
    collected = _collecting.collect(both, other, fix)
    blocked = {obstacle.place.source for obstacle in collected.obstacles}
    for position, obstacle in enumerate(met):
        is_clear = not blocked or not blocked & {obstacle.place.source, None}
        if collected.is_complete and is_clear and (obstacle.place.source or not blocked):
            remedy = f"dynamo={other == DYNAMO}, which translates it"
            met[position] = obstacle._replace(remedies=(remedy, *obstacle.remedies))


def _place_of(request: Request, error: BaseException) -> Place:
    error = _obstacles.essence(error)
    stack = reversed(list(traceback.walk_tb(error.__traceback__)))
    place = Locator(request.model).of_stack(stack)
    return place if place.frames else place._replace(frames=tuple(python_frames(str(error))))


def _fx_node_of(error: BaseException) -> Any:
    """Return the node that dynamo was decomposing or translating."""
    if type(error).__name__ != "ConversionError":
        return None
    frames = [frame for link in causes(error) for frame, _ in traceback.walk_tb(link.__traceback__)]
    candidates = (frame.f_locals.get(name) for frame in frames for name in ("node", "n"))
    nodes = [item for item in candidates if isinstance(item, torch.fx.Node)]
    return next((node for node in reversed(nodes) if node.op == "call_function"), None)


def _error_in_pytorch(request: Request) -> Exception | None:
    with request.preserving_state(), warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        try:
            request.model(*request.args, **request.kwargs)
        except Exception as error:
            return error
    return None
