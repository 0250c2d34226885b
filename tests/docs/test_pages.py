"""Links lead somewhere, every page can be found, and the commands shown are ones that exist."""

import re
import shlex
from urllib.parse import unquote

import pytest

from onnxfix.cli._arguments import COMMANDS, UsageError, check_usage, parse
from pages import PAGES, README, ROOT, anchors, blocks, links, spans

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda p: p.relative_to(ROOT).as_posix())
PROGRAM = re.compile(r"(?:\$ )?(?:python3? -m )?onnxfix +(?=[a-z-])")


def destinations(page):
    for link in links(page.read_text("utf-8")):
        if not re.match(r"[a-z]+:", link):
            path, _, anchor = unquote(link).partition("#")
            yield link, (page.parent / path).resolve() if path else page, anchor


def broken_links(page):
    return [
        link
        for link, path, anchor in destinations(page)
        if not path.exists() or (anchor and anchor not in anchors(path.read_text("utf-8")))
    ]


def command_lines(text):
    """Each line, and whether it is complete: running text may leave out the files."""
    for language, code in blocks(text):
        for line in code.replace("\\\n", " ").splitlines():
            if language == "sh" or (language == "console" and line.startswith("$ ")):
                yield line.strip(), True
    yield from ((code, False) for code in spans(text))


def words_of(line):
    """Up to a comment, a pipe or a redirection."""
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    words = []
    for word in lexer:
        if word[:1] in set("|&;<>"):
            break
        words.append(word)
    return words


def check_command(words, is_complete):
    if not is_complete and words[0] in COMMANDS and (len(words) == 1 or words[1].startswith("-")):
        words = [words[0], "model.onnx", *words[1:]]
        if words[-1].startswith("--") and _takes_value(words[0], words[-1]):
            words.append("VALUE")
    _, arguments = parse(words)
    for target in arguments.all("--target"):
        if not target.endswith(".toml") and not target.isupper():
            check_usage(None, target, None)


def _takes_value(command, flag):
    return any(flag in option.flags and option.value for option in COMMANDS[command].options)


def bad_commands(text):
    problems = []
    for line, is_complete in command_lines(text):
        if start := PROGRAM.match(line):
            try:
                check_command(words_of(line[start.end() :]), is_complete)
            except UsageError as error:
                problems.append(f"{line}: {error}")
    return problems


@each_page
def test_links_resolve(page):
    assert broken_links(page) == []


@each_page
def test_commands_parse(page):
    assert bad_commands(page.read_text("utf-8")) == []


def test_every_page_is_reachable_from_the_readme():
    seen, waiting = set(), [README]
    while waiting:
        page = waiting.pop()
        if page in PAGES and page not in seen:
            seen.add(page)
            waiting += [path for _, path, _ in destinations(page)]
    assert sorted(set(PAGES) - seen) == []


def test_the_synopsis_has_the_options_of_each_command():
    (_, synopsis), *_ = blocks((ROOT / "docs" / "cli.md").read_text("utf-8"))
    usages, settings = synopsis.split("SETTINGS:")
    shown = {usage.split()[0]: usage for usage in usages.split("onnxfix ")[1:]}
    assert set(shown) == set(COMMANDS)
    for name, usage in shown.items():
        flags = re.findall(r"(?<![\w-])--?[a-z][a-z-]*", usage.replace("SETTINGS", settings))
        assert {*flags, "-h"} == {option.flags[0] for option in COMMANDS[name].options}, name


def test_broken_links_are_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# A `b`, c\n# A b c\n[1](#a-b-c) [2](page.md#a-b-c-1) `[3](no)` [4](#a) [`5`](gone.md)"
    )
    assert broken_links(page) == ["#a", "gone.md"]


@pytest.mark.parametrize(
    "text",
    [
        "```sh\nonnxfix fix a.onnx \\\n  --opsett 11\n```",
        "```console\n$ onnxfix check\n```",
        "| `onnxfix simplify a.onnx` |",
        "Run `onnxfix check\n--validate`.",
        "`python -m onnxfix check a.onnx --target tensorflow`",
    ],
)
def test_bad_commands_are_noticed(text):
    assert len(bad_commands(text)) == 1
