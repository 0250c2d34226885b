from typing import Any, Callable, TypedDict

_Progress = Callable[[str, int, int], object] | None
# Given a tensor's number and a range of its bytes, returns a piece that holds the range's start: a
# torch.Tensor (for the stable ABI) or a DLPack capsule, the byte at which the piece starts, and for
# a capsule the number of bytes from its first element to the end of its storage.
_Lend = Callable[[int, int, int], tuple[object, int, int]]
_Change = tuple[str, int]
# code, severity, message, node, op, source, fixable
_Finding = tuple[str, int, str, str | None, str | None, str | None, int]
_ValueInfo = tuple[str, str | None, list[int | str | None] | None]
_Step = tuple[str, str, str | None, str | None, str | None, str | None, str | None, int, int]
# node, op, problem, factors, bodies
_Cost = tuple[str, str, str | None, list[int | str], list[list[_Cost]]]
_InputUsage = tuple[
    str, str | None, list[int | None] | None, int, int, float, float, list[int] | None
]
_Results = tuple[list[_Change], list[_Finding]]

class _Summary(TypedDict):
    ir_version: int
    producer: str | None
    producer_version: str | None
    opsets: list[tuple[str, int]]
    inputs: list[_ValueInfo]
    outputs: list[_ValueInfo]
    initializers: list[str | None]
    operators: list[tuple[str, str, int]]

class _Runtime(TypedDict):
    name: str
    # version, lowest, highest and preferred opset, highest IR version
    releases: list[tuple[str, int, int, int, int]]
    # releases, operators
    support: list[tuple[str, str]]
    # operators, releases, effect, condition, reason
    limits: list[tuple[str, str, int, str | None, str]]
    chips: str | None
    enforces_opsets: bool

def find_stable_abi(library: bytes, /) -> bool: ...
def finding_codes() -> list[str]: ...
def optional_codes() -> list[str]: ...
def list_lowerings() -> list[tuple[str, int, int, str | None]]: ...
def list_runtimes() -> list[_Runtime]: ...
def list_rules() -> list[tuple[str, int, str | None, int, str | None, str | None]]: ...
def measure_weights(handle: Handle, /) -> tuple[list[tuple[str, int, int]], int, int]: ...
def count_costs(
    handle: Handle, options: tuple[bytes, ...], /
) -> tuple[list[_Cost], list[_Cost], list[tuple[str, int]]]: ...
def cut(
    handle: Handle, inputs: bytes | None, outputs: bytes | None, progress: _Progress, /
) -> list[str]: ...
def save_part(
    handle: Handle,
    inputs: bytes | None,
    outputs: bytes | None,
    types: bytes,
    prune_inputs: bool,
    path: bytes,
    /,
) -> list[str]: ...
def survey_inputs(
    handle: Handle, trials: tuple[tuple[bytes, bytes, int], ...], /
) -> tuple[bool, int, list[int], float, list[_InputUsage]]: ...
def retype(
    handle: Handle, requests: tuple[tuple[bytes, int, int], ...], progress: _Progress, /
) -> tuple[int, list[tuple[str, int, int]], list[str]]: ...
def graph_request(handle: Handle, name: str, arguments: tuple[object, ...], /) -> Any: ...
def explain_values(
    handle: Handle, names: bytes, progress: _Progress, /
) -> list[dict[str, Any]]: ...
def fix_in_steps(
    handle: Handle, options: bytes, last_stop: int, wants_tail: bool, /
) -> list[_Step]: ...

class Failure(Exception):
    args: tuple[int, str]

class Handle:
    def load(self, path: bytes, /) -> None: ...
    def load_bytes(self, data: bytes, /) -> None: ...
    def borrow(self, lend: _Lend, count: int, /) -> None: ...
    def outline(self) -> bytes: ...
    def read_blob(self, index: int, /) -> bytes: ...
    def fix(self, options: tuple[bytes, ...], progress: _Progress, /) -> _Results: ...
    def check(self, options: tuple[bytes, ...], progress: _Progress, /) -> _Results: ...
    def adopt_export_opset(self, options: tuple[bytes, ...], progress: None, /) -> _Results: ...
    def save(self, path: bytes, layout: int, progress: _Progress, /) -> bytes | None: ...
    def to_bytes(self) -> bytes: ...
    def summary(self) -> _Summary: ...
    def close(self) -> None: ...
