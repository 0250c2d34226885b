"""Models written byte by byte, so that these tests need neither onnx nor numpy."""

import struct

SIZE = 32
WEIGHT = struct.pack(f"<{SIZE * SIZE}f", *range(SIZE * SIZE))
TRANSPOSED = struct.pack(
    f"<{SIZE * SIZE}f", *(row * SIZE + column for column in range(SIZE) for row in range(SIZE))
)


def _varint(n):
    return bytes([n]) if n < 0x80 else bytes([n & 0x7F | 0x80]) + _varint(n >> 7)


def _message(*fields):
    parts = []
    for number, value in fields:
        if isinstance(value, int):
            parts.append(_varint(number << 3) + _varint(value))
        else:
            payload = value.encode() if isinstance(value, str) else value
            parts.append(_varint(number << 3 | 2) + _varint(len(payload)) + payload)
    return b"".join(parts)


def _node(op, inputs, output):
    return _message(*((1, name) for name in inputs), (2, output), (4, op))


def _matrix(name):
    shape = _message((1, _message((2, "n"))), (1, _message((1, SIZE))))
    return _message((1, name), (2, _message((1, _message((1, 1), (2, shape))))))


def model(location=None, offset=0, last="Relu"):
    """y = last(x @ w.T), where `fix` folds the Transpose. `location` makes w external."""
    data = [(9, WEIGHT)]
    if location:
        entries = {"location": location, "offset": str(offset)}
        data = [*((13, _message((1, key), (2, text))) for key, text in entries.items()), (14, 1)]
    graph = _message(
        (1, _node("Transpose", ["w"], "t")),
        (1, _node("MatMul", ["x", "t"], "p")),
        (1, _node(last, ["p"], "y")),
        (2, "plain"),
        (5, _message((1, SIZE), (1, SIZE), (2, 1), (8, "w"), *data)),
        (11, _matrix("x")),
        (12, _matrix("y")),
    )
    return _message((1, 7), (7, graph), (8, _message((2, 13))))
