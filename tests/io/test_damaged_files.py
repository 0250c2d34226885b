"""Whatever the bytes are, the result is a model or one of our errors."""

import contextlib
import os
import random

import onnx
import pytest

import onnxfix
from files import dense, field, python, varint, write
from graphs import node_cases, parse

DAMAGED = {
    "has no graph": b"\x08\x07",
    "NUL byte": b"\x08\x07" + field(7, field(2, b"a\0b")),
    "field number that onnxfix reserves": b"\x08\x07"
    + field(7, field(5, varint(536870911 << 3) + b"\x05")),
    "runs past the end": b"\x08\x07\x3a" + varint(2**64 - 1),
}


@pytest.mark.parametrize("cause", DAMAGED)
def test_the_message_names_the_file_and_the_cause(cause, tmp_path):
    path = tmp_path / "m.onnx"
    path.write_bytes(DAMAGED[cause])
    with pytest.raises(onnxfix.LoadError) as caught:
        onnxfix.load(path)
    start, _, rest = str(caught.value).partition(f"{path}: ")
    assert start == "cannot read "
    assert cause in rest


def test_what_is_no_file(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for name, cause in (("gone", "No such file"), ("", "a folder"), ("pipe", "not a regular file")):
        with pytest.raises(onnxfix.LoadError, match=cause):
            onnxfix.load(tmp_path / name)


def test_a_file_that_may_not_be_read(tmp_path):
    write(dense(), tmp_path / "m.onnx").chmod(0)
    tmp_path.chmod(0o755)
    # root may read anything.
    script = "import os, onnxfix; os.getuid() or os.setuid(65534); onnxfix.load('m.onnx')"
    assert "cannot read m.onnx: Permission denied" in python("-c", script, cwd=tmp_path).stderr


def test_truncation_at_every_byte():
    data = dense().SerializeToString()
    for size in range(len(data)):
        with pytest.raises(onnxfix.LoadError, match=r"truncated|empty"):
            onnxfix.load(data[:size])


def test_a_model_that_goes_on_after_its_missing_imports_is_not_truncated():
    model = dense()
    del model.opset_import[:]
    with pytest.raises(onnxfix.LoadError, match="imports no opset"):
        onnxfix.load(model)
    model.metadata_props.add(key="a", value="b")
    assert onnxfix.load(model).opset == 0


def test_line_ends_that_were_converted_to_lf():
    model = parse("() => () {}", w=(100_000,))
    model.graph.initializer[0].raw_data = (bytes(39_998) + b"\r\n") * 10
    data = model.SerializeToString()
    with pytest.raises(onnxfix.LoadError, match="converting its line ends"):
        onnxfix.load(data.replace(b"\r\n", b"\n"))
    with pytest.raises(onnxfix.LoadError, match=r"300000 bytes of at least 400\d+; [^.]*$"):
        onnxfix.load(data[:300_000])


def nested(depth):
    graph = b""
    for _ in range(depth):
        graph = field(1, field(4, b"If") + field(5, field(6, graph)))
    return b"\x08\x07" + field(7, graph) + field(8, b"\x10\x0d")


def test_nesting_is_bounded():
    assert onnxfix.load(nested(66)).to_bytes() == nested(66)
    for depth in (67, 5000):
        with pytest.raises(onnxfix.LoadError, match="nested too deeply"):
            onnxfix.load(nested(depth))


def exercise(data):
    """Return whether it loaded. What we write, we can read again."""
    try:
        model = onnxfix.load(data)
    except onnxfix.LoadError:
        return False
    with model:
        model.check()
        with contextlib.suppress(onnxfix.InvalidGraphError, onnxfix.OpsetError):
            model.fix()
        try:
            result = model.to_bytes()
        except onnxfix.LoadError as error:
            assert "its data file" in str(error)  # noqa: PT017
            return True
    onnxfix.load(result).close()
    return True


def mutate(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 4])):
        at = rng.randrange(len(data))
        data[at] = rng.choice([rng.randrange(256), rng.randrange(16), data[at] ^ 1, 0x7F, 0xFF])
    return bytes(data)


@pytest.mark.parametrize("seed", range(4))
def test_mutated_bytes(seed):
    rng = random.Random(seed)
    sizing = parse(
        """(float[n, 2, h, 4] x) => (float[] y) {
            c = Conv<pads = [1, 1, 1, 1]>(x, w)
            r = Resize(c, "", scales)
            s = Shape(r)
            b = Slice(s, zero, one)
            t = Concat<axis = 0>(b, rest)
            y = Reshape(r, t)
        }""",
        w=(2, 2, 1, 1),
        scales=[1.0, 1, 2, 2],
        zero=[0],
        one=[1],
        rest=[-1],
    ).SerializeToString()
    loaded = sum(exercise(mutate(sizing, rng)) for _ in range(3000))
    assert 300 < loaded < 3000


def test_mutated_node_tests():
    rng = random.Random(0)
    models = [
        case.model for _, case in sorted(node_cases().items()) if case.model.ByteSize() < 3000
    ]
    outcomes = [exercise(mutate(model.SerializeToString(), rng)) for model in models * 5]
    assert len(outcomes) / 10 < sum(outcomes) < len(outcomes)


def test_tensors_whose_size_is_a_lie():
    for dims in ([33, 32], [-1, 32], [2**62, 2**62], [1] * 100):
        model = dense()
        model.graph.initializer[0].dims[:] = dims
        with onnxfix.load(model) as loaded:
            assert "unreadable-tensor" in [finding.code for finding in loaded.fix().findings]
            saved = onnx.load_from_string(loaded.to_bytes())
        assert model.graph.initializer[0] in saved.graph.initializer
