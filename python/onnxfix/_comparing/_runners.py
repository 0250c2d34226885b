"""What runs a model: a runtime by name, a user's command, or a Python function."""

from __future__ import annotations

import difflib
from collections.abc import Callable
from functools import partial
from importlib import util
from typing import Any

from .._errors import OptionError
from .._validation import CannotRun
from ._isolation import Isolated
from ._run_command import Command
from ._run_function import Function
from ._run_onnxruntime import OnnxRuntime
from ._run_openvino import OpenVino
from ._run_tvm import Tvm
from ._runner import Loaded, Runner

__all__ = ["Command", "Loaded", "Runner", "make_runner"]

# Each runtime's class, and for each module that it needs, the package that has it.
_RUNTIMES: dict[str, tuple[Callable[[str, list[str]], Runner], dict[str, str]]] = {
    "onnxruntime": (OnnxRuntime, {"onnxruntime": "onnxruntime"}),
    "openvino": (partial(Isolated, OpenVino), {"openvino": "openvino"}),
    "tvm": (partial(Isolated, Tvm), {"tvm": "apache-tvm", "onnx": "onnx"}),
}


def make_runner(spec: Any) -> Runner:
    """`spec` is "NAME[:SETTING]...", a command with {model} in it, or a function."""
    if isinstance(spec, Runner):
        return spec
    if callable(spec):
        return Function(spec)
    if not isinstance(spec, str):
        raise OptionError(f"a runtime is a name, a command or a function, not {spec!r}")
    if "{" in spec:
        return Command(spec)

    name, *settings = (word.strip() for word in spec.split(":"))
    name = name.lower()
    if name not in _RUNTIMES:
        close = difflib.get_close_matches(name, _RUNTIMES, 1)
        advice = f"did you mean '{close[0]}'?" if close else f"choose from {', '.join(_RUNTIMES)}"
        raise OptionError(f"there is no runtime '{name}' to run models in; {advice}")
    make, needs = _RUNTIMES[name]
    missing = " ".join(package for module, package in needs.items() if not _is_installed(module))
    if missing:
        raise CannotRun(f"running a model in {name} needs a package: pip install {missing}")
    return make(":".join([name, *settings]), settings)


def _is_installed(module: str) -> bool:
    try:
        return util.find_spec(module) is not None
    except ValueError:  # It is imported already, but has no spec.
        return True
