import re
import runpy
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_pages_hold_the_tables_of_the_core():
    pages = runpy.run_path(str(ROOT / "tools" / "generate_targets.py"))["pages"]()
    assert len(pages) > 5
    stale = [path.name for path, text in pages.items() if path.read_text("utf-8") != text]
    assert not stale, "run `make generate`"


def test_every_cure_is_documented_and_tested():
    def text_of(pattern):
        return "".join(path.read_text("utf-8") for path in ROOT.glob(pattern))

    names = set(re.findall(r'{(?:OP_\w+|ANY_CURED_OP), "([a-z0-9-]+)"', text_of("csrc/cures/*.c")))
    docs, tests = text_of("docs/*/*.md"), text_of("tests/targets/*.py")
    assert len(names) > 100
    assert sorted(name for name in names if f"`{name}`" not in docs) == []
    assert sorted(name for name in names if f'"{name}"' not in tests) == []
