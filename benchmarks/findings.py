"""Count the findings of `check` on the corpus. Its models are valid, so an error is a failure."""

from __future__ import annotations

import sys
from collections import Counter

import onnxfix

from . import layout


def main() -> None:
    options = layout.parser(__doc__).parse_args()
    names = layout.select(options.corpus.names(), options.models)
    counts: Counter[tuple[str, str]] = Counter()
    errors = []
    for name in names:
        with onnxfix.load(options.corpus.model(name)) as model:
            findings = model.check()
        counts.update((finding.severity, finding.code) for finding in findings)
        errors += [f"{name}: {finding}" for finding in findings if finding.severity == "error"]
    print(f"{len(names)} models, {len(errors)} errors")
    for (severity, code), count in sorted(counts.items()):
        print(f"{count:6} {severity}[{code}]")
    if errors or not names:
        sys.exit("\n".join(errors) or "the corpus has no such model")


if __name__ == "__main__":
    main()
