from typing import Callable, TypedDict

_Progress = Callable[[str, int, int], object] | None
_Change = tuple[str, int]
# code, severity, message, node, op, source, fixable
_Finding = tuple[str, int, str, str | None, str | None, str | None, int]
_ValueInfo = tuple[str, str | None, list[int | str | None] | None]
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
    parameters: int

def finding_codes() -> list[str]: ...
def list_lowerings() -> list[tuple[str, int, int, str | None]]: ...

class Failure(Exception):
    args: tuple[int, str]

class Handle:
    def load(self, path: bytes, /) -> None: ...
    def load_bytes(self, data: bytes, /) -> None: ...
    def fix(self, options: tuple[bytes, ...], progress: _Progress, /) -> _Results: ...
    def check(self, options: tuple[bytes, ...], progress: _Progress, /) -> _Results: ...
    def save(self, path: bytes, layout: int, progress: _Progress, /) -> bytes | None: ...
    def to_bytes(self) -> bytes: ...
    def summary(self) -> _Summary: ...
    def close(self) -> None: ...
