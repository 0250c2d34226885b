"""Models of one node, for the cures of layers."""

from graphs import parse


def _written(value):
    if isinstance(value, (list, tuple)):
        return f"[{', '.join(map(_written, value))}]"
    return f'"{value}"' if isinstance(value, str) else str(value)


def layer(op, *operands, opset=17, dtype="float", rank=None, **attributes):
    """`y = op(...)`. An operand is an input's shape such as "n, 3" (or "int64: 4"), None, or a
    constant as `parse` takes it. The output's `rank` is by default that of the first input.
    """
    names, inputs, weights = [], [], {}
    for index, operand in enumerate(operands):
        names.append('""' if operand is None else f"x{index}")
        if isinstance(operand, str):
            kind, _, shape = operand.rpartition(":")
            inputs.append(f"{kind or dtype}[{shape}] x{index}")
        elif operand is not None:
            weights[f"x{index}"] = operand
    rank = operands[0].count(",") + 1 if rank is None else rank
    output = f"{dtype}[{', '.join('?' * rank)}]" if rank else dtype
    listed = ", ".join(f"{name} = {_written(value)}" for name, value in attributes.items())
    call = f"{op}{f' <{listed}> ' if listed else ''}({', '.join(names)})"
    domains = [op.rpartition(".")[0]] if "." in op else []
    return parse(
        f"({', '.join(inputs)}) => ({output} y) {{ y = {call} }}", opset, domains, **weights
    )
