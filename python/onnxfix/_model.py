"""An ONNX model in the C core."""

from __future__ import annotations

import os
from _thread import RLock

from . import _core
from ._errors import (
    Error,
    InvalidGraphError,
    LfsPointerError,
    LimitError,
    LoadError,
    NoOpsetError,
    OpsetError,
    OptionError,
    SaveError,
)
from ._report import Change, Finding, Report, ValueInfo

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping, Sequence
    from typing import Any, BinaryIO, Protocol, TypeVar, Union

    from ._explaining import Explanation
    from ._graph import Graph
    from ._info import Info

    class _Message(Protocol):
        def SerializeToString(self) -> bytes: ...  # noqa: N802

    _T = TypeVar("_T")
    _Path = Union[str, os.PathLike[str]]
    _Names = Union[str, Sequence[str]]
    _Shapes = Mapping[str, Sequence[Union[int, str, None]]]

# These follow the enums in onnxfix.h.
_ERRORS: dict[int, type[Error]] = {
    2: LoadError,
    3: SaveError,
    4: InvalidGraphError,
    5: OptionError,
    6: OpsetError,
    8: LimitError,
}
_REFUSALS = {"lfs-pointer": LfsPointerError, "missing-opset": NoOpsetError}
_SEVERITIES = ("error", "warning", "note")
_LAYOUTS = {None: 0, False: 1, True: 2}
_EMPTY_MODEL = b"\x08\x07\x3a\x00\x42\x02\x10\x0d"


def _encode(text: str) -> bytes:
    if "\0" in text:
        raise OptionError(f"{text!r} holds a NUL character")
    return text.encode("utf-8", "surrogateescape")


def _encode_path(path: _Path) -> bytes:
    return _encode(os.fsencode(path).decode("utf-8", "surrogateescape"))


def _options(**values: object) -> list[bytes]:
    return [_encode(f"{key}={value}") for key, value in values.items() if value is not None]


def _code_options(key: str, codes: str | Iterable[str]) -> list[bytes]:
    return [_encode(f"{key}={code}") for code in ([codes] if isinstance(codes, str) else codes)]


def _target_options(target: _Path | None) -> list[bytes]:
    if target is None:
        return []
    if isinstance(target, str) and not target.lower().endswith(".toml"):
        return _options(target=target.strip())
    if not isinstance(target, (str, os.PathLike)):
        raise OptionError(f"a target is a name or the path of a .toml file, not {target!r}")
    from ._target_file import read

    path = os.fsdecode(target)
    try:
        options = [_encode(option) for option in read(path)]
        # Only here is it known which file a complaint of the core is about.
        with Model(_EMPTY_MODEL) as model:
            model._call(model._handle.check, tuple(options), None)
    except OptionError as error:
        raise OptionError(f"{path}: {error}") from None
    return options


def _shape_option(name: str, shape: Sequence[int | str | None]) -> bytes:
    is_sequence = hasattr(shape, "__len__") and not isinstance(shape, (str, bytes))
    if not is_sequence or any(set(str(size)) & {",", ":"} for size in shape):
        raise OptionError(f"the shape of {name!r} must be a sequence of sizes and plain names")
    sizes = ",".join("?" if size is None else str(size) for size in shape)
    return _encode(f"input_shape={name}:{sizes}")


def fix_options(
    opset: int | None,
    target: _Path | None,
    input_shapes: _Shapes | None,
    grid_sample: str | None,
    simplify: bool,
) -> list[bytes]:
    options = _options(opset=opset, grid_sample=grid_sample, simplify=int(bool(simplify)))
    options += _target_options(target)
    return options + [_shape_option(name, shape) for name, shape in (input_shapes or {}).items()]


def _findings(rows: list[_core._Finding]) -> list[Finding]:
    return [
        Finding(code, _SEVERITIES[severity], message, node, op, source, bool(fixable))
        for code, severity, message, node, op, source, fixable in rows
    ]


def _value_infos(rows: list[_core._ValueInfo]) -> list[ValueInfo]:
    return [
        ValueInfo(n, dtype, None if shape is None else tuple(shape)) for n, dtype, shape in rows
    ]


class Model:
    """An ONNX model whose weights stay in their files. `onnxfix.load` makes one.

    A call that fails leaves the model as it was. Threads may share a model; their calls take turns.
    """

    def __init__(self, source: _Path | bytes | BinaryIO | _Message) -> None:
        self._handle = _core.Handle()
        self._lock = RLock()
        self._path: str | None = None
        self._progress: Callable[[str, int, int], object] | None = None
        self._ignored: Iterable[str] = ()  # codes that `fix` and `check` neither cure nor list
        self._data_file: str | None = None  # written by the last save
        try:
            if isinstance(source, (str, os.PathLike)):
                self._call(self._handle.load, _encode_path(source))
                self._path = os.fsdecode(source)
            else:
                self._load_bytes(_read_all(source))
        except BaseException as error:
            code = _core.refusal_code(self._handle) if isinstance(error, LoadError) else None
            self.close()  # The traceback would keep the file open.
            if code:
                raise _REFUSALS[code](*error.args) from None
            raise

    def _load_bytes(self, data: bytes) -> None:
        self._call(self._handle.load_bytes, data)

    def _call(self, method: Callable[..., _T], *arguments: object) -> _T:
        try:
            with self._lock:
                return method(*arguments)
        except _core.Failure as failure:
            status, message = failure.args
            error = _ERRORS.get(status, Error)
            if self._path and error not in (LoadError, SaveError):
                message = f"{self._path}: {message}"
            raise error(message) from None

    def _summary(self) -> _core._Summary:
        return self._call(self._handle.summary)

    def _operator_counts(self) -> dict[str, int]:
        rows = self._summary()["operators"]
        return {f"{domain}::{name}" if domain else name: count for domain, name, count in rows}

    @property
    def opset(self) -> int:
        """The version of ai.onnx that the model imports, or 0."""
        return dict(self._summary()["opsets"]).get("", 0)

    @property
    def inputs(self) -> list[ValueInfo]:
        """The inputs that a caller must supply, which leaves out those with an initializer."""
        summary = self._summary()
        optional = set(summary["initializers"])
        return [info for info in _value_infos(summary["inputs"]) if info.name not in optional]

    @property
    def outputs(self) -> list[ValueInfo]:
        return _value_infos(self._summary()["outputs"])

    def fix(
        self,
        opset: int | None = None,
        target: _Path | None = None,
        input_shapes: _Shapes | None = None,
        grid_sample: str | None = None,
        simplify: bool = True,
        *,
        validate: bool = False,
    ) -> Report:
        """Infer shapes, simplify, and convert to `opset`, keeping the results.

        `target` is a runtime, such as "tensorrt:8.2", or a .toml file that describes one. Whatever
        it objects to is rewritten where that is exact, and otherwise reported as a finding.
        `input_shapes` maps an input's name to its dimensions: a number pins one, a string names
        it, and None leaves it dynamic. `grid_sample` chooses GridSample's form below opset 16.
        With `validate`, the result is first compared with the model in onnxruntime. A difference
        raises MismatchError, which names the rewrite at fault.
        """
        options = fix_options(opset, target, input_shapes, grid_sample, simplify)
        options += _code_options("ignore", self._ignored)
        with self._lock:
            if validate:
                from ._blaming import Request, validate_model

                validate_model(self, Request(opset, target, input_shapes, grid_sample, simplify))
            before = self._operator_counts()
            changes, findings = self._call(self._handle.fix, tuple(options), self._progress)
            after = self._operator_counts()
        operators = {op: (before.get(op, 0), after.get(op, 0)) for op in sorted({*before, *after})}
        return Report([Change(*change) for change in changes], operators, _findings(findings))

    def check(
        self, target: _Path | None = None, *, extra: str | Iterable[str] = ()
    ) -> list[Finding]:
        """List what is wrong with the model, and what `target` objects to. Nothing changes.

        `extra` names the codes that are looked for only on request, such as "non-finite-weight".
        """
        return self._check(target, extra, None, None)

    def _check(
        self,
        target: _Path | None,
        extra: str | Iterable[str],
        opset: int | None,
        grid_sample: str | None,
    ) -> list[Finding]:
        """With a view to a `fix` that is given this opset and form of GridSample."""
        codes = _code_options("extra", extra) + _code_options("ignore", self._ignored)
        options = (
            *_options(opset=opset, grid_sample=grid_sample),
            *_target_options(target),
            *codes,
        )
        return _findings(self._call(self._handle.check, options, self._progress)[1])

    def cut(self, inputs: _Names | None = None, outputs: _Names | None = None) -> Model:
        """Reduce the model to the part between these values, in place, and return it."""
        from ._cutting import cut

        cut(self, inputs, outputs)
        return self

    def retype(self, name: str, dtype: object) -> Model:
        """Change the element type of an input or output, in place, and return the model."""
        from ._retyping import retype

        retype(self, name, dtype)
        return self

    def explain(self, value: str) -> Explanation:
        """Trace a value's unknown or conflicting dimensions to the nodes that caused them."""
        from ._explaining import explain_value

        return explain_value(self, value)

    def info(self, input_shapes: _Shapes | None = None) -> Info:
        """Describe the model's interface, operators, size and cost."""
        from ._info import describe

        return describe(self, input_shapes)

    @property
    def graph(self) -> Graph:
        """The main graph, to read and to edit."""
        from ._graph import main_graph

        return main_graph(self)

    def save(self, path: _Path, *, external_data: bool | None = None) -> None:
        """Write the model atomically.

        By default, weights go to a data file if the source had one or the model passes 2 GB, and no
        existing data file is changed. With `external_data=True` they go to `<path>.data`, which is
        replaced. With False they stay inline if they fit.
        """
        layout = _LAYOUTS[None if external_data is None else bool(external_data)]
        with self._lock:
            written = self._call(self._handle.save, _encode_path(path), layout, self._progress)
            self._data_file = os.fsdecode(written) if written else None

    def to_bytes(self) -> bytes:
        """The model with all weights inline, which protobuf limits to 2 GB."""
        return self._call(self._handle.to_bytes)

    def close(self) -> None:
        """Release the memory and the open files now, rather than when the model is collected."""
        self._call(self._handle.close)

    def __enter__(self) -> Model:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class BorrowingModel(Model):
    """A model whose large tensors stay with their owner. Their external location is a number."""

    def __init__(self, graph: bytes, lend: _core._Lend, count: int) -> None:
        self._loans = (lend, count)
        self._has_readers = False
        super().__init__(graph)

    def _load_bytes(self, data: bytes) -> None:
        self._call(self._handle.borrow, *self._loans)
        del self._loans  # The handle holds them until it is closed.
        super()._load_bytes(data)

    def outline(self) -> tuple[bytes, Callable[[int], bytes]]:
        """Return the model without its large tensors, and a function that reads them by "offset".

        From then on the model is released when nothing refers to it, and not by `close`.
        """
        self._has_readers = True
        return self._call(self._handle.outline), lambda at: self._call(self._handle.read_blob, at)

    def close(self) -> None:
        if not self._has_readers:
            super().close()


def _read_all(source: Any) -> bytes:
    if hasattr(source, "SerializeToString"):
        source = source.SerializeToString()
    elif hasattr(source, "read"):
        source = source.read()
    if not isinstance(source, (bytes, bytearray, memoryview)):
        kinds = "a path, bytes, a file opened in binary mode or an onnx.ModelProto"
        raise TypeError(f"a model is loaded from {kinds}, not from {type(source).__name__}")
    return bytes(source)


def load(source: _Path | bytes | BinaryIO | _Message) -> Model:
    """Read a model from a path, bytes, a binary file or an `onnx.ModelProto`."""
    # A file object's own path is what lets us find its external data.
    name = getattr(source, "name", None) if hasattr(source, "fileno") else None
    if isinstance(name, str) and _is_whole_file(source, name):
        return Model(name)
    return Model(source)


def _is_whole_file(file: Any, name: str) -> bool:
    import io

    try:
        plain = isinstance(file, (io.BufferedReader, io.FileIO)) and os.path.isfile(name)
        return (
            plain and not file.tell() and os.path.samestat(os.fstat(file.fileno()), os.stat(name))
        )
    except (OSError, ValueError):
        return False


def check_options(opset: int | None, target: _Path | None, grid_sample: str | None) -> None:
    """Raise OptionError now for values that `fix` would refuse after a long export."""
    with Model(_EMPTY_MODEL) as model:
        model.fix(opset=opset, target=target, grid_sample=grid_sample)


def runs_without_plugins(model: Model) -> bool:
    """onnxruntime needs a library for GridSample in these spellings, so we validate in its own."""
    return not any(op.startswith(("mmdeploy::", "mmcv::")) for op in model._operator_counts())


def export_opset(target: _Path, usual: int) -> int:
    """Return the opset to export at, given the one that the exporter would write."""
    with Model(_EMPTY_MODEL) as model:
        options = (*_options(opset=usual), *_target_options(target))
        model._call(model._handle.adopt_export_opset, options, None)
        return model.opset
