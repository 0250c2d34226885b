"""Turn what an exporter raised into a short reason, and say what would work instead."""

from __future__ import annotations

import re
import traceback
from typing import NamedTuple

from onnxfix.torch._diagnosing._places import Locator, Place, causes
from onnxfix.torch._symbolics._common import Unsupported

_LONGEST = 300
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
# Where torch's messages go on to dump graphs or to send the reader elsewhere.
_TAIL = re.compile(
    r"\n\s*\n|\[Caused by|\(Occurred when|Please feel free|Please open a bug|While executing"
    r"|For more (?:information|debugging)|Tensor:\n|Defined at:|Exception raised from"
)
_MISSING = re.compile(
    r"No decompositions registered for the real|ONNX export failed on|Exporting the operator"
)
_LATER_OPSET = re.compile(
    r"(?:added in version|[Pp]lease try opset version|(?:requires?|needs?|from) opset(?: version)?"
    r"|opset(?:_version| version)? >=) ?(\d+)"
)
_NEEDS_SIZES = re.compile(
    r"unknown (?:\w+ )?(?:size|shape|rank|dimension)|size not accessible|non-constant|not constant"
    r"|with dynamic|SymbolicTensor|Expected node type 'onnx::Constant'"
)

# No rewrite in real numbers gets round these.
_ALWAYS_COMPLEX = ("aten::linalg_eig", "aten::linalg_eigvals", "aten::_linalg_eigvals")

_REGISTER = "a translation given to onnxfix.register_symbolic({op!r}, fn)"
_STATIC = "static sizes: export without the dynamic axes, or use constants on this line"

# A way round an operator that has no translation, by a pattern of its name.
_WAYS_ROUND = {
    r"linalg_eig|symeig|aten::eig$|svd|linalg_(pinv|lstsq|matrix_rank|cond)|pinverse|linalg_qr": (
        "computing it outside the model, or once ahead if it depends only on weights"
    ),
    r"poisson|gamma$|dirichlet|binomial|geometric|cauchy": "drawing the numbers outside the model",
    r"sparse": "dense tensors, or Gather and scatter_add over the indices",
    r"ctc_loss|_backward": "exporting the model without its loss and gradients",
    r"nested": "padded tensors with a mask",
    r"mkldnn|cudnn|miopen": "the plain layer in place of the one for that backend",
    r"c10d|all_reduce|all_gather": "exporting from a single process, without the collective",
    r"^quantized::": "exporting the float model and quantizing the file",
}


class _Known(NamedTuple):
    pattern: str
    reason: str | None
    remedy: str


# What keeps an exporter from capturing the model. The pattern is for the class and the message.
_CAPTURE = (
    _Known(
        r"GuardOnDataDependentSymNode|DataDependentOutputException|Data-dependent branching",
        "Python code depends on the values in a tensor",
        "torch.where or torch.cond in place of a branch, or torch._check(...) for a condition that"
        " always holds; dynamo=False would record only the way that the example takes",
    ),
    _Known(
        r"\.numpy\(\) is not supported|Cannot access data pointer|Can't call numpy\(\)",
        "a tensor's data leaves PyTorch, as for numpy or a C extension",
        "torch's own functions, or a torch.library operator with onnxfix.register_symbolic",
    ),
    _Known(
        r"no fake impl|UnsupportedOperatorException|no Meta kernel|abstract impl",
        None,
        "a shape function given to torch.library.register_fake",
    ),
    _Known(
        r"Constraints violated|specialized it to be|specialization",
        None,
        "a size taken as x.shape[i] rather than by len() or int(), or leaving that axis static",
    ),
    _Known(
        r"not part of the active trace",
        "a scripted module is called that is no submodule of the model",
        "holding it as an attribute of a module, or in an nn.ModuleList",
    ),
    _Known(
        r"Cannot insert a Tensor that requires grad as a constant",
        "a tensor that requires grad is neither a parameter nor an input",
        "holding it in nn.Parameter, nn.ModuleList or nn.ParameterList, or detaching it",
    ),
    _Known(
        r"supported as JIT inputs|not a valid pytree|not a known type|[Uu]nsupported input type",
        None,
        "inputs and outputs made of tensors, tuples, lists and dicts",
    ),
)


class Obstacle(NamedTuple):
    """One occurrence of a blocker. ``reason`` follows the operator's name, if there is one."""

    operator: str | None
    reason: str
    remedies: tuple[str, ...]
    place: Place


def essence(error: BaseException) -> BaseException:
    """Look through the errors in which dynamo wraps another."""
    chain = list(causes(error))
    is_wrapper = "torch.onnx._internal.exporter._errors".__eq__
    return next((link for link in chain if not is_wrapper(type(link).__module__)), chain[-1])


def short(text: str) -> str:
    """Return the start of a message, on one line and without torch's boilerplate."""
    text = " ".join(_TAIL.split(_COLOUR.sub("", text).strip(), 1)[0].split()).rstrip(".")
    return text if len(text) <= _LONGEST else text[:_LONGEST].rstrip() + " ..."


def plain(error: BaseException) -> str:
    return f"{type(error).__name__}: {short(str(error))}".removesuffix(": ")


def is_missing_translation(error: BaseException) -> bool:
    return bool(_MISSING.search(str(essence(error))))


def asks_for_later_opset(error: BaseException) -> bool:
    if is_missing_translation(error):  # That message names the present opset too.
        return bool(_LATER_OPSET.search(str(error)))
    return "opset" in str(error).lower()


def of_translation(op: str, error: BaseException, place: Place) -> Obstacle:
    """Explain why the translation of a node failed."""
    error = essence(error)
    text, register = str(error), _REGISTER.format(op=op)
    later = _LATER_OPSET.search(text)
    ways = [way for pattern, way in _WAYS_ROUND.items() if re.search(pattern, op)]
    if op in _ALWAYS_COMPLEX and "has no translation" in text:
        return Obstacle(op, "has no translation", (ways[0], register), place)
    if isinstance(error, Unsupported):
        cause, _, remedy = text.partition("; ")
        reason = cause.removeprefix(f"{op} ") if cause.startswith(f"{op} ") else None
        return Obstacle(
            op, reason or f"cannot be translated: {cause}", (remedy or register,), place
        )
    if is_missing_translation(error):
        if later:
            return Obstacle(op, "has no translation at this opset", (_opset(later[1]),), place)
        return Obstacle(op, "has no translation", (*ways[:1], register), place)
    if "for the complex-valued input" in text:
        remedies = ("real and imaginary parts as separate tensors", register)
        return Obstacle(op, "has no translation for complex tensors", remedies, place)
    stack = reversed(list(traceback.walk_tb(error.__traceback__)))
    symbolic = Locator(None).of_stack(stack).source
    if symbolic is not None:
        reason = f"failed in its symbolic at {symbolic}: {plain(error)}"
        return Obstacle(op, reason, (), place)
    remedy = _opset(later[1]) if later else _STATIC if _NEEDS_SIZES.search(text) else register
    return Obstacle(op, f"cannot be translated: {short(text) or repr(error)}", (remedy,), place)


def of_python_function(name: str, place: Place) -> Obstacle:
    remedy = f"a static method {name}.symbolic(g, ...), or calling its operations directly"
    return Obstacle(name, "is an autograd.Function without a translation", (remedy,), place)


def of_conversion(op: str, problem: str, lowest: str | None, place: Place) -> Obstacle:
    problem = re.sub(r"'[^']*', which is ", "", problem)  # The user has never seen that name.
    remedies = (_opset(lowest),) if lowest else ()
    return Obstacle(op, f"cannot be written at this opset: {problem}", remedies, place)


def of_capture(error: BaseException, place: Place) -> Obstacle:
    """Explain an error that belongs to no one operator."""
    error = essence(error)
    for known in _CAPTURE:
        if re.search(known.pattern, f"{type(error).__name__}: {error}"):
            return Obstacle(None, known.reason or plain(error), (known.remedy,), place)
    return Obstacle(None, plain(error), (), place)


def _opset(number: str) -> str:
    return f"opset_version={number}"
