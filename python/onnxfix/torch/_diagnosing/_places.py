"""Where in the user's model something happened: the module, the file and the line."""

from __future__ import annotations

import functools
import linecache
import os
import re
import sysconfig
from collections.abc import Iterable, Iterator
from types import FrameType
from typing import Any, NamedTuple

import torch
import torch.fx

import onnxfix

_MACHINERY = (
    os.path.dirname(torch.__file__) + os.sep,
    os.path.dirname(onnxfix.__file__) + os.sep,
    "<eval_with_key",
    "<frozen",
)
_STANDARD_LIBRARY = sysconfig.get_path("stdlib") + os.sep
_INSTALLED = re.compile(r".*[/\\](?:site|dist)-packages[/\\]")
_PYTHON_FRAME = re.compile(r'File "(.+?)", line (\d+)')
_TRACED_FRAME = re.compile(r"^(.+)\((\d+)\): (\S+)$", re.MULTILINE)
# Starts the scopes that onnxfix names. The module's position in the model follows.
_SCOPE = "onnxfix::module"
_PLACE_SCOPE = "onnxfix::place"


class Frame(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{_INSTALLED.sub('', self.file)}:{self.line}"

    @property
    def code(self) -> str:
        return linecache.getline(self.file, self.line).strip()


class Place(NamedTuple):
    """``module`` is "" for the model itself, and None where unknown. Frames go outwards."""

    module: str | None = None
    class_name: str | None = None
    frames: tuple[Frame, ...] = ()

    @property
    def source(self) -> Frame | None:
        """The user's own line, or a library's if none of theirs is involved."""
        own = (frame for frame in self.frames if not _INSTALLED.match(frame.file))
        return next(own, self.frames[0] if self.frames else None)

    @property
    def library_source(self) -> Frame | None:
        """The line of an installed library that the user's own line led to."""
        return self.frames[0] if self.frames and self.frames[0] != self.source else None

    @property
    def module_text(self) -> str:
        if self.module is None:
            return ""
        name = self.module or "the model's own forward"
        return f"{name} ({self.class_name})" if self.class_name else name

    def __str__(self) -> str:
        parts = [f"in {self.module_text}" if self.module_text else ""]
        parts += [f"at {self.source}" if self.source else ""]
        return " ".join(filter(None, parts))


class Locator:
    """Turns each exporter's notion of a place, and Python's, into a Place in one model."""

    def __init__(self, model: object) -> None:
        is_module = isinstance(model, torch.nn.Module)
        self._modules: dict[str, Any] = dict(model.named_modules()) if is_module else {}  # type: ignore[attr-defined]
        # torch.export runs proxies of the modules, which share their attributes.
        self._paths = {id(vars(module)): path for path, module in self._modules.items()}
        self._scoped_places: dict[str, Place] = {}

    def path_of(self, module: object) -> str | None:
        return self._paths.get(id(vars(module))) if isinstance(module, torch.nn.Module) else None

    def place(self, path: str | None, frames: Iterable[Frame] = ()) -> Place:
        module = self._modules.get(path) if path is not None else None
        name = None if module is None else getattr(module, "original_name", type(module).__name__)
        return Place(path, name, tuple(frame for frame in frames if not is_machinery(frame.file)))

    def of_stack(self, stack: Iterable[tuple[FrameType, int]]) -> Place:
        """Locate Python frames with their lines, given from the innermost outwards."""
        path, frames = None, []
        for frame, line in stack:
            frames.append(Frame(frame.f_code.co_filename, line))
            if path is None and frame.f_code.co_varnames[:1] == ("self",):
                node = frame.f_locals.get("n") if frame.f_code.co_name == "run_node" else None
                if isinstance(node, torch.fx.Node):  # An interpreter is running a captured graph.
                    return self.of_fx_node(node)
                path = self.path_of(frame.f_locals.get("self"))
        return self.place(path, frames)

    def of_fx_node(self, node: Any) -> Place:
        frames = python_frames(node.meta.get("stack_trace") or "")
        calls = list((node.meta.get("nn_module_stack") or {}).values())
        if not calls or calls[-1][0].startswith("_empty_nn_module_stack"):  # One of torch's own.
            return self.place(None, frames)
        path, kind = calls[-1]
        place = self.place(path, frames)
        return place._replace(class_name=place.class_name or str(kind).rpartition(".")[2])

    def of_jit_node(self, node: Any) -> Place:
        if place := self._scoped_places.get(node.scopeName().rpartition("/")[2]):
            return place
        return self.place(self._path_of_scope(node.scopeName()), jit_frames(node.sourceRange()))

    def scopes(self) -> dict[Any, str]:
        """Name the modules for the tracer. torch's own names do not tell them all apart."""
        return {module: f"{_SCOPE}{i}" for i, module in enumerate(self._modules.values())}

    def scope_for(self, place: Place) -> str:
        """Return a new scope, whose nodes ``of_jit_node`` will put at that place."""
        scope = f"{_PLACE_SCOPE}{len(self._scoped_places)}"
        self._scoped_places[scope] = place
        return scope

    def _path_of_scope(self, scope: str) -> str | None:
        names: list[str] = []
        for part in scope.split("/"):
            if part.startswith(_SCOPE):
                names = [list(self._modules)[int(part[len(_SCOPE) :])]]
            else:
                names.append(part.partition("::")[2])
        path = ".".join(filter(None, names))
        return path if scope and path in self._modules else None


@functools.lru_cache(maxsize=1024)
def is_machinery(file: str) -> bool:
    is_standard = file.startswith(_STANDARD_LIBRARY) and not _INSTALLED.match(file)
    return is_standard or file.startswith(_MACHINERY)


def python_frames(trace: str) -> list[Frame]:
    """Return the frames of a formatted traceback that are not torch's, innermost first."""
    frames = [Frame(file, int(line)) for file, line in _PYTHON_FRAME.findall(trace)]
    return [frame for frame in reversed(frames) if not is_machinery(frame.file)]


def jit_frames(source_range: str) -> list[Frame]:
    """The same for a TorchScript node, whether it was scripted or traced."""
    frames = python_frames(source_range)
    for file, line, function in _TRACED_FRAME.findall(source_range):
        if function == "_model_to_graph":  # Further out is the call of export.
            break
        if not is_machinery(file):
            frames.append(Frame(file, int(line)))
    return frames


def causes(error: BaseException) -> Iterator[BaseException]:
    """Yield the error, then what it was raised from."""
    seen = set()
    link: BaseException | None = error
    while link is not None and id(link) not in seen:
        seen.add(id(link))
        yield link
        link = link.__cause__
