"""The commands and their options as tables, and the parser that reads them."""

from __future__ import annotations

import os


class UsageError(Exception):
    """The command line cannot be obeyed."""


class Option:
    """`value` names the option's argument in the help; without one it is a switch.

    One that ends in "..." takes every word up to the next option.
    """

    def __init__(self, flags: str, value: str, summary: str) -> None:
        self.flags = flags.split()
        self.value = value
        self.summary = summary


class Command:
    """Its work is done by `run` in the module `_<name>`. Operands in brackets are optional."""

    def __init__(self, summary: str, operands: str, *options: Option) -> None:
        self.summary = summary
        self.operands = operands
        self.options = (*options, HELP)


HELP = Option("-h --help", "", "show this help")
VERSION = Option("--version", "", "show the version")
_TARGET = Option(
    "--target", "RUNTIME", "such as tensorrt:8.6, rknn or tvm, or a .toml file; repeatable"
)
_GRID_SAMPLE = Option(
    "--grid-sample", "FORM", "com.microsoft, mmdeploy or mmcv below opset 16, or decompose"
)
_OUTPUT = Option("-o --output", "OUT", "write the result here; required")
_TEXT_OR_JSON = Option("--format", "FORMAT", "text (default) or json")
_CODES_AND_SETTINGS = (
    Option("--select", "CODE", "heed only this finding; repeat it, or use commas"),
    Option("--extend-select", "CODE", "heed this one too, such as non-finite-weight"),
    Option("--ignore", "CODE", "leave out this finding"),
    Option("--config", "FILE", "take the settings from here, not from the nearest pyproject.toml"),
    Option("--no-config", "", "read no settings"),
)
COMMANDS = {
    "check": Command(
        "list what is wrong with models, without changing them",
        "FILE...",
        _TARGET,
        Option("--opset", "N", "report a model that has another opset"),
        _GRID_SAMPLE,
        Option("--format", "FORMAT", "text (default), json, github or sarif"),
        *_CODES_AND_SETTINGS,
    ),
    "fix": Command(
        "repair, simplify and convert models, in place without -o",
        "FILE...",
        Option("-o --output", "OUT", "write here and leave FILE alone"),
        _TARGET,
        Option("--opset", "N", "convert to this opset, or fail"),
        Option("--input-shape", "NAME:DIMS", "pin or name dimensions, as in x:batch,3,224,224"),
        _GRID_SAMPLE,
        Option("--no-simplify", "", "only repair and convert"),
        Option("--simplify", "", "simplify even with --hook, or against the settings"),
        Option("--validate", "", "write only if the outputs in onnxruntime stay the same"),
        Option("--dry-run", "", "show what would change, and write nothing"),
        Option("--hook", "", "write only to cure a finding, and then exit with 1"),
        *_CODES_AND_SETTINGS,
    ),
    "info": Command(
        "show a model's interface, operators, size and cost",
        "FILE",
        _TEXT_OR_JSON,
        Option("--input-shape", "NAME:DIMS", "count the cost at this size, as in x:1,3,224,224"),
    ),
    "explain": Command(
        "trace a value's unknown shape to its cause, or describe a finding's code",
        "FILE|CODE [VALUE]",
    ),
    "cut": Command(
        "extract the part of a model between some of its values",
        "FILE",
        _OUTPUT,
        Option("--inputs", "NAME...", "where the part starts; by default at the model's inputs"),
        Option("--outputs", "NAME...", "where it ends; by default at the model's outputs"),
    ),
    "retype": Command(
        "change the element type of inputs or outputs, and repair their users",
        "FILE",
        _OUTPUT,
        Option("--input", "NAME:TYPE", "an input and its new type, as in ids:int32; repeatable"),
        Option("--output-type", "NAME:TYPE", "likewise for an output"),
    ),
    "compare": Command(
        "run two models, or one on two runtimes, and find the first value that differs",
        "A [B]",
        Option("--runtime", "RUNTIME", "for B: onnxruntime, openvino or tvm; twice for A and B"),
        Option("--command", "COMMAND", "run B with this, given {model}, {inputs} and {outputs}"),
        Option("--inputs", "FILE.npz", "feed these arrays, not generated ones; repeatable"),
        Option("--input-shape", "NAME:DIMS", "generate this input at this size"),
        Option("--input-range", "NAME:LOW,HIGH", "generate this input within these bounds"),
        Option("--seed", "N", "for the generated inputs"),
        Option("--rtol", "X", "the relative tolerance; the default depends on the type"),
        Option("--atol", "X", "the absolute tolerance"),
        Option("--memory", "MB", "hold this much of the values at once; 512 by default"),
        Option("--repro", "FOLDER", "write the smallest failing part, with its inputs"),
        Option("--html", "REPORT", "write a page that plots the error along the graph"),
        _TEXT_OR_JSON,
    ),
}


class Arguments:
    """The files, and every value of each option by its long flag, in the order of last use."""

    def __init__(self, command: str | None) -> None:
        self.command = command
        self.files: list[str] = []
        self.given: dict[str, list[str]] = {}

    def has(self, flag: str) -> bool:
        return flag in self.given

    def all(self, flag: str) -> list[str]:
        return self.given.get(flag, [])

    def last(self, flag: str) -> str | None:
        return self.given[flag][-1] if flag in self.given else None

    def latest_of(self, *flags: str) -> str | None:
        """Which of these opposed flags counts."""
        return next((flag for flag in reversed(self.given) if flag in flags), None)

    def only(self, flag: str) -> str | None:
        """For an option whose earlier values it would be unsafe to ignore."""
        if len(set(self.all(flag))) > 1:
            raise UsageError(f"{flag} takes one value; run the command once for each")
        return self.last(flag)


def check_usage(opset: int | None, target: str | None, grid_sample: str | None) -> None:
    """Complain of a value once, rather than for each file."""
    from .._errors import OptionError
    from .._model import check_options

    try:
        check_options(opset, target, grid_sample)
    except OptionError as error:
        raise UsageError(_with_suggestion(str(error), target or "")) from None


def _with_suggestion(message: str, target: str) -> str:
    """The core answers an unknown target with the list of all."""
    from difflib import get_close_matches

    from .._core import list_runtimes

    name, colon, version = target.partition(":")
    close = get_close_matches(name.lower(), [runtime["name"] for runtime in list_runtimes()], n=1)
    if not close or not message.startswith("unknown target"):
        return message
    return f"unknown target '{name}'; did you mean '{close[0]}{colon}{version}'?"


def unknown(kind: str, word: str, known: list[str]) -> UsageError:
    from difflib import get_close_matches

    close = get_close_matches(word, known, n=1)
    hint = f"did you mean '{close[0]}'?" if close else f"choose from {', '.join(known)}"
    return UsageError(f"unknown {kind} '{word}'; {hint}")


def parse(words: list[str]) -> tuple[str, Arguments]:
    """Return the name of the module that does what the words ask, and its arguments."""
    if not words:
        raise UsageError(f"name a command: {', '.join(COMMANDS)}; --help says more")
    if words[0].startswith("-"):
        return "_help", _read(Arguments(None), words[:1], (HELP, VERSION))
    name = words[0]
    if name not in COMMANDS:
        raise unknown("command", name, list(COMMANDS))
    command = COMMANDS[name]
    arguments = _read(Arguments(name), words[1:], command.options)
    if arguments.has("--help"):
        return "_help", arguments
    if not arguments.files:
        raise UsageError(f"{name} needs a file: onnxfix {name} {command.operands}")
    most = len(command.operands.split())
    if len(arguments.files) > most and not command.operands.endswith("..."):
        raise UsageError(f"{name} takes {'one file' if most == 1 else command.operands}")
    return f"_{name}", arguments


def _is_model_with_a_dash(word: str) -> bool:
    """pre-commit puts no `--` before the files."""
    return word.lower().endswith(".onnx") and os.path.isfile(word)


def _read(arguments: Arguments, words: list[str], options: tuple[Option, ...]) -> Arguments:
    by_flag = {flag: option for option in options for flag in option.flags}
    rest = iter(words)
    operands = arguments.files
    for word in rest:
        if word == "--":
            arguments.files += rest
        elif not word.startswith("-") or _is_model_with_a_dash(word):
            operands.append(word)
        else:
            flag, equals, value = word.partition("=")
            if flag not in by_flag:
                raise unknown("option", flag, [option.flags[-1] for option in options])
            option = by_flag[flag]
            if option.value and not equals:
                value = next(rest, "")
            if option.value and (not value or value in by_flag):
                raise UsageError(f"{flag} needs a value: {flag} {option.value}")
            if equals and not option.value:
                raise UsageError(f"{flag} takes no value")
            values = arguments.given.pop(option.flags[-1], [])
            arguments.given[option.flags[-1]] = values
            values.append(value)
            operands = values if option.value.endswith("...") else arguments.files
    return arguments
