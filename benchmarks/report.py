"""Print the stored results as Markdown, or put them and their chart into a page."""

from __future__ import annotations

from pathlib import Path

from . import layout, results, tables

_BEGIN = "<!-- begin: written by benchmarks/report.py -->"
_END = "<!-- end: written by benchmarks/report.py -->"


def main() -> None:
    parser = layout.parser(__doc__)
    parser.add_argument("--page", type=Path, help="the page to rewrite between its two markers")
    options = parser.parse_args()
    corpus, page = options.corpus, options.page
    models = results.load(corpus, options.models)
    if not models:
        parser.error(f"no results in {corpus.results}; make them with benchmarks.run")
    sections = [
        tables.summary(models),
        tables.faults(models),
        tables.losses(models),
        tables.wall_time(models),
        tables.nodes(models),
        tables.shapes(models),
        tables.resources(models),
        tables.many_nodes(corpus),
        tables.many_bytes(corpus),
        tables.gaps(corpus, models),
    ]
    text = "\n\n".join(filter(None, sections))
    if page is None:
        print(text)
        return
    head, _, rest = page.read_text(encoding="utf-8").partition(_BEGIN)
    _, found, tail = rest.partition(_END)
    if not found:
        parser.error(f"{page} needs the lines {_BEGIN} and {_END}")
    from . import chart  # matplotlib is slow to import

    picture = page.with_suffix(".svg")
    chart.draw(models, picture)
    figure = f"![CPU time, memory, nodes and shapes of each tool on each model]({picture.name})"
    page.write_text(f"{head}{_BEGIN}\n\n{figure}\n\n{text}\n\n{_END}{tail}", encoding="utf-8")


if __name__ == "__main__":
    main()
