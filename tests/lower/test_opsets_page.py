import runpy
from pathlib import Path

ROOT = Path(__file__).parent.parent.parent


def test_the_page_is_current():
    tool = runpy.run_path(str(ROOT / "tools" / "generate_opsets.py"))
    assert tool["PAGE"].read_text(encoding="utf-8") == tool["page"](), "run `make generate`"
    assert "| CastLike | 15 | 7 | Below 15: the target type must be known. |" in tool["page"]()
