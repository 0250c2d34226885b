"""Adding up the core's products, in integers that cannot overflow."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._core import _Cost

    # A coefficient for each operator and each product of expressions.
    _Terms = dict[tuple[str, tuple[str, ...]], int]

_LONGEST_FORMULA = 160


class Tally:
    """The sum of a graph's costs, and the nodes that it lacks."""

    def __init__(self, costs: list[_Cost]) -> None:
        self.uncounted: list[tuple[str, str, str]] = []
        self.chose_a_branch = False
        self._terms = self._add_up(costs)

    def _add_up(self, costs: list[_Cost]) -> _Terms:
        total: _Terms = {}
        for node, op, problem, factors, bodies in costs:
            if problem is not None:
                self.uncounted.append((node, op, problem))
                if not bodies:
                    continue
            number, expressions = 1, [factor for factor in factors if isinstance(factor, str)]
            for factor in factors:
                number *= factor if isinstance(factor, int) else 1
            terms = self._costliest(bodies) if bodies else {(op, ()): 1}
            for (inner_op, inner), coefficient in terms.items():
                key = inner_op, tuple(sorted([*expressions, *inner]))
                total[key] = total.get(key, 0) + number * coefficient
        return {key: coefficient for key, coefficient in total.items() if coefficient}

    def _costliest(self, bodies: list[list[_Cost]]) -> _Terms:
        branches = [self._add_up(body) for body in bodies]
        self.chose_a_branch |= branches[0] != branches[-1]
        return max(branches, key=lambda terms: sum(terms.values()))

    def by_operator(self) -> dict[str, int]:
        """The costliest first. For a tally at fixed sizes."""
        totals = [(op, number) for (op, _), number in self._terms.items()]
        return dict(sorted(totals, key=lambda item: (-item[1], item[0])))

    def formula(self) -> str | None:
        """A Python expression for the total, unless it is too long to be read."""
        totals: dict[tuple[str, ...], int] = {}
        for (_, expressions), number in self._terms.items():
            totals[expressions] = totals.get(expressions, 0) + number
        order = sorted(totals, key=lambda expressions: (-len(expressions), expressions))
        text = " + ".join(_term(totals[expressions], expressions) for expressions in order)
        return text if any(order) and len(text) <= _LONGEST_FORMULA else None


def _term(number: int, expressions: tuple[str, ...]) -> str:
    factors = [text if text.isidentifier() else f"({text})" for text in expressions]
    return " * ".join(factors if factors and number == 1 else [str(number), *factors])
