"""The page of `compare --html`, read back as a browser would parse it."""

import base64
import hashlib
import math
from dataclasses import replace
from html.parser import HTMLParser

import pytest

import onnxfix
from graphs import parse
from onnxfix._comparing._html import render
from onnxfix._comparing._results import Comparison, Divergence, Row


class Page(HTMLParser):
    def __init__(self, comparison):
        super().__init__()
        self.elements, self.texts = [], []
        self.source = render(comparison).encode()
        self.feed(self.source.decode())
        self.text = "".join(self.texts)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data)

    def find(self, tag, kind=None):
        return [a for t, a in self.elements if t == tag and kind in (None, a.get("class"))]

    def heights(self, kind):
        return [float(dot["cy"]) for dot in self.find("circle", kind)]


def comparison_of(excesses, first=None):
    rows = [Row(f"v{i}", f"n{i}", "Add", position=i, excess=e) for i, e in enumerate(excesses)]
    divergence = None if first is None else Divergence(**vars(rows[first]))
    shapes = [{"x": (1, 3)}, {"x": (2, 3)}]
    return Comparison("a.onnx", "b.onnx", first is None, 0.0, shapes, rows[-1:], rows, divergence)


def named(name):
    """Every piece of text that can come from a model or a runtime is `name`."""
    row = Row(name, name, name, name, name, 0, name, (2,), 1.0, 1.0, math.inf, name, name + "b")
    first = Divergence(**vars(row), nodes=(name, name), weights=(name,), contributors=(name,))
    comparison = Comparison(name, name, False, 1.0, [{name: (2,)}], [row], [row], first)
    return replace(comparison, notes=[name], summary=[name], runtimes=(name, name))


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("</title></script></style><img src=x onerror=alert(1)>", None),
        ("\"'><!-- &amp; ]]> {0} %s", None),
        ("猫 שלום", None),
        ("a\0\x1b\n\u202e\u2066\ud800b", r"a\x00\x1b\n\u202e\u2066\ud800b"),
        ("<" * 5000, "<" * 120 + "…(4,760 more)…" + "<" * 120),
    ],
    ids=["markup", "quotes", "scripts", "invisible", "long"],
)
def test_names_stay_text(name, shown):
    page = Page(named(name))
    assert page.elements == Page(named("plain")).elements
    assert (shown or name) in page.texts
    assert page.text.replace("\n", "").isprintable()
    assert max(map(len, page.texts)) < 5000


def test_the_page_can_load_and_run_nothing():
    page = Page(named("plain"))
    style = page.source.split(b"<style>")[1].split(b"</style>")[0]
    digest = base64.b64encode(hashlib.sha256(style).digest()).decode()
    (policy,) = [meta["content"] for meta in page.find("meta") if "http-equiv" in meta]
    assert policy.startswith(f"default-src 'none'; style-src 'sha256-{digest}';")
    assert not {"src", "href", "style"} & {key for _, found in page.elements for key in found}
    assert not page.find("script")
    assert b"url(" not in style


def test_the_scale_is_logarithmic_with_lanes_for_what_it_cannot_hold():
    page = Page(comparison_of([0, 0.01, 0.1, 1, 10, math.inf, math.nan], first=4))
    tolerance = float(page.find("line", "limit")[0]["y1"])
    low, middle, at_limit = page.heights("within")
    (over,) = page.heights("over")
    assert at_limit == tolerance
    assert [low - middle, middle - at_limit] == pytest.approx([at_limit - over] * 2, abs=0.2)
    assert page.heights("exact")[0] > low > over > max(page.heights("unbounded"))
    assert len(page.heights("unbounded")) == 2
    assert page.find("line", "first")[0]["x1"] == page.find("circle", "over")[0]["cx"]


@pytest.mark.parametrize("excesses", [[0], [math.inf], [5e-324, 1.7e308]])
def test_extremes_stay_inside_the_plot(excesses):
    page = Page(comparison_of(excesses))
    assert len(page.heights(None)) == len(excesses)
    assert all(0 < y < int(page.find("svg")[0]["height"]) for y in page.heights(None))


def test_a_single_fault_shows_among_20000_values():
    excesses = [0.001 * (1 + i % 7) for i in range(20_000)]
    excesses[12_345:12_348] = 50, 0, math.inf
    page = Page(comparison_of(excesses, first=12_345))
    assert [len(page.heights(kind)) for kind in ("over", "exact", "unbounded")] == [1, 1, 1]
    assert len(page.source) < 200_000
    worst = page.texts[page.texts.index("Worst values") :]
    assert [name for name in worst if name.startswith("v1234")] == ["v12347", "v12345"]


def test_the_verdict_and_the_setup():
    page = Page(replace(comparison_of([0, 0]), runtimes=("onnxruntime", "tvm"), rtol=0.25))
    assert {"Outputs match", "[1, 3]", "[2, 3]"} <= set(page.texts)
    assert "tvm" in page.text
    assert "rtol 0.25" in page.text
    assert "divergence" not in page.text


def test_a_failure_without_values_names_its_place():
    first = Divergence("y", "conv", "Conv", "layer1.0", "net.py:7", problem="no", kind="failure")
    page = Page(Comparison("a", "b", False, math.inf, first=first))
    assert {"Outputs differ", "conv", "layer1.0", "net.py:7"} <= set(page.texts)
    assert not page.find("svg")


def test_a_real_break():
    text = "(float[4, 8] x) => (float[4, 8] y) {{ a = Neg(x)  b = {}(a)  y = Neg(b) }}"
    page = Page(onnxfix.compare(parse(text.format("Abs")), parse(text.format("Relu"))))
    assert "First divergence: a sudden break" in page.texts
    assert [len(page.heights(kind)) for kind in ("exact", "over")] == [1, 2]
    assert page.find("line", "first")[0]["x1"] == page.find("circle", "over")[0]["cx"]


def test_rounding_does_not_hide_the_side_of_the_tolerance():
    assert "which is just over the tolerance" in Page(comparison_of([1.0001], first=0)).text
