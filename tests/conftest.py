"""Makes the helpers in this folder importable from every test."""

import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parent))
pytest.register_assert_rewrite("files", "graphs", "rewrite_cases")
