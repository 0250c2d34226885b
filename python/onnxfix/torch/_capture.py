"""Step into dynamo's call of torch.export, to keep sizes from being frozen."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from types import FunctionType
from typing import Any

import torch

from onnxfix.torch._state import replaced
from onnxfix.torch._symbolic_numbers import SymbolicNumbers


class Capture:
    """With ``live``, numbers that come from the inputs are kept in the graph."""

    def __init__(self, live: bool) -> None:
        self.used_stand_ins = False
        self._live = live
        self._stock = torch.export.export

    @contextlib.contextmanager
    def installed(self) -> Iterator[None]:
        from torch._export.verifier import Verifier

        stock = Verifier.allowed_op_types

        def allowed(verifier: Any) -> tuple[type, ...]:
            return (*stock(verifier), FunctionType)  # It has forgotten torch's symbolic log2.

        with (
            replaced(torch.export, "export", self._export),
            replaced(Verifier, "allowed_op_types", allowed),
        ):
            yield

    def _export(self, model: Any, *args: Any, **options: Any) -> Any:
        # Strict mode reads the bytecode itself, and follows these functions without help.
        if self._live and not options.get("strict", True):
            numbers = SymbolicNumbers()
            with numbers.kept_live(model) as changed:
                try:
                    program = self._stock(model, *args, **options)
                except Exception:
                    if not changed and not numbers.were_used:
                        raise
                else:
                    self.used_stand_ins = numbers.were_used
                    return program
        return self._stock(model, *args, **options)
