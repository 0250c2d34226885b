"""`--help` and `--version`."""

from __future__ import annotations

from .. import __version__
from ._arguments import COMMANDS, HELP, VERSION, Arguments, Option
from ._output import CLEAN, say, say_table

_STATUSES = "exit status: 0 clean; 1 errors or warnings remain, or outputs differ; 2 could not run"


def run(arguments: Arguments) -> int:
    if arguments.has("--version"):
        say(f"onnxfix {__version__}")
        return CLEAN
    options: tuple[Option, ...] = (HELP, VERSION)
    if arguments.command:
        command = COMMANDS[arguments.command]
        options = command.options
        say(f"usage: onnxfix {arguments.command} {command.operands} [options]", "")
        say(f"{command.summary[0].upper()}{command.summary[1:]}.")
    else:
        say("usage: onnxfix COMMAND FILE... [options]", "", "commands:")
        say_table([(name, command.summary) for name, command in COMMANDS.items()])
    say("", "options:")
    say_table([(f"{', '.join(each.flags)} {each.value}", each.summary) for each in options])
    say("", _STATUSES)
    return CLEAN
