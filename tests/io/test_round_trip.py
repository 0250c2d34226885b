"""Load and save lose nothing."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from google.protobuf.descriptor import FieldDescriptor
from onnx import TensorProto, helper, numpy_helper

import onnxfix
from files import dense, field, varint, write
from graphs import fix, node_cases, parse

ONNX_MODELS = sorted(Path(onnx.__file__).parent.rglob("*.onnx"))
SOURCE = Path(__file__).parents[2] / "csrc" / "proto"
UNKNOWN = field(1000, b"from the future") + varint(1001 << 3) + b"\x2a"


def round_trip(model):
    with onnxfix.load(model) as loaded:
        return onnx.load_from_string(loaded.to_bytes())


def assert_survives(model, folder):
    """Compared as bytes, because NaN is not equal to itself."""
    expected = model.SerializeToString()
    assert round_trip(model).SerializeToString() == expected
    with onnxfix.load(write(model, folder / "in.onnx")) as loaded:
        loaded.save(folder / "out.onnx")
    assert onnx.load(folder / "out.onnx").SerializeToString() == expected


def test_every_model_in_the_onnx_package(tmp_path):
    assert len(ONNX_MODELS) >= 20
    for path in ONNX_MODELS:
        with onnxfix.load(path) as model:
            model.save(tmp_path / "out.onnx")
        assert onnx.load(tmp_path / "out.onnx") == onnx.load(path), path
        (tmp_path / "out.onnx").unlink()


def test_every_node_test():
    assert len(node_cases()) > 1000
    for name, case in node_cases().items():
        assert round_trip(case.model).SerializeToString() == case.model.SerializeToString(), name


def our_messages():
    text = (SOURCE / "onnx.proto").read_text()
    row = r"(optional|repeated) (\w+) (\w+) = (\d+)( \[packed = true\])?;"
    found = re.findall(r"message (\w+) \{(.*?)\n\}", text, re.DOTALL)
    return {name: re.findall(row, body) for name, body in found}


def test_our_schema_agrees_with_onnx():
    # Theirs that may stand behind each of ours, by the liberties that onnx.proto names.
    stands_for = {"int32": ["int32", "enum"], "bytes": ["bytes", "string", "message"]}
    messages = our_messages()
    pending, seen = [("Model", onnx.ModelProto.DESCRIPTOR)], set()
    while pending:
        name, theirs = pending.pop()
        if (name, theirs.full_name) in seen:
            continue
        seen.add((name, theirs.full_name))
        for label, kind, field_name, number, packed in messages[name]:
            if (name, field_name) == ("Tensor", "blob"):
                assert int(number) not in theirs.fields_by_number
                continue
            their = theirs.fields_by_number[int(number)]
            assert their.name == field_name
            assert their.is_repeated == (label == "repeated"), their.full_name
            assert their.GetOptions().packed == bool(packed), their.full_name
            if kind in messages:
                pending.append((kind, their.message_type))
            else:
                kinds = stands_for.get(kind, [kind])
                allowed = [getattr(FieldDescriptor, f"TYPE_{each.upper()}") for each in kinds]
                assert their.type in allowed, their.full_name
        # A tensor inside an unknown field would escape the handling of external data.
        ours = {int(row[3]) for row in messages[name]}
        for their in theirs.fields:
            if their.message_type and holds_tensors(their.message_type):
                assert their.number in ours, their.full_name
    assert {name for name, _ in seen} == set(messages)


def holds_tensors(message, parents=()):
    inner = {f.message_type for f in message.fields if f.message_type} - {message, *parents}
    return message.name == "TensorProto" or any(
        holds_tensors(each, (*parents, message)) for each in inner
    )


def test_the_generated_code_is_that_of_our_schema():
    code = (SOURCE / "onnx.pb-c.c").read_text()
    row = r'"(\w+)",\s+(\d+),\s+PROTOBUF_C_LABEL_(\w+),\s+PROTOBUF_C_TYPE_(\w+),.*?Pb__(\w+),'
    messages = our_messages()
    expected = [
        (name, number, label.upper(), "MESSAGE" if kind in messages else kind.upper(), message)
        for message, rows in messages.items()
        for label, kind, name, number, _ in rows
    ]
    assert sorted(re.findall(row, code, re.DOTALL)) == sorted(expected)


def messages_in(message):
    yield message
    for descriptor, value in message.ListFields():
        if descriptor.message_type:
            for item in value if descriptor.is_repeated else [value]:
                yield from messages_in(item)


def rich():
    """Subgraphs, a function, large and sparse tensors, metadata and a custom operator."""
    model = parse(
        """(bool c, float[n, 512] x) => (float[n, 512] y) {
            a = If(c) <then_branch = t () => (float[n, 512] u) { u = local.Twice(x) },
                       else_branch = e () => (float[n, 512] v) { v = Add(x, inner) }>
            b = Add(a, w)
            y = vendor.Magic<level = 3>(b, sparse)
        }
        <domain: "local", opset_import: ["" : 17]> Twice (p) => (q) { q = Add(p, p) }""",
        domains=["local", "vendor"],
        w=(512,),
    )
    large = numpy_helper.from_array(np.arange(512, dtype=np.float32), "inner")
    model.graph.node[0].attribute[1].g.initializer.append(large)
    model.graph.node[2].attribute.append(helper.make_attribute("tables", [large, large]))
    values = numpy_helper.from_array(np.arange(1, 301, dtype=np.float32), "sparse")
    indices = numpy_helper.from_array(np.arange(300, dtype=np.int64), "indices")
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [512]))
    model.doc_string = model.graph.node[2].doc_string = "before\0after"
    model.model_version = 12
    helper.set_model_props(model, {"labels": "猫\0犬"})
    return model


def test_subgraphs_functions_and_sparse_tensors(tmp_path):
    assert_survives(rich(), tmp_path)


def test_unknown_fields_in_every_message(tmp_path):
    model = rich()
    for message in list(messages_in(model)):
        message.MergeFromString(UNKNOWN)
    assert model.SerializeToString().count(UNKNOWN) > 50
    assert_survives(model, tmp_path)


def test_fix_keeps_what_it_does_not_understand():
    model = rich()
    for message in (model, model.graph, model.graph.node[2], model.graph.initializer[0]):
        message.MergeFromString(UNKNOWN)
    fixed = fix(model)
    assert fixed.report.changes
    assert fixed.model.SerializeToString().count(UNKNOWN) == 4
    assert fixed.model.graph.node[-1] == model.graph.node[2]
    assert fixed.model.graph.sparse_initializer == model.graph.sparse_initializer
    assert (fixed.model.doc_string, fixed.model.model_version) == (model.doc_string, 12)
    assert fixed.model.metadata_props == model.metadata_props


@pytest.mark.parametrize("count", [0, 1, 127, 128, 255, 256, 20000])
@pytest.mark.parametrize(
    "kind",
    ["FLOAT", "DOUBLE", "INT32", "INT64", "UINT64", "FLOAT16", "BOOL", "STRING", "COMPLEX64"],
)
def test_tensors_in_typed_fields(kind, count, tmp_path):
    numbers = np.arange(count) % 100
    values = [b"a\0%d" % n for n in numbers] if kind == "STRING" else numbers
    if kind == "COMPLEX64":
        values = numbers * (1 + 2j)
    model = dense()
    model.graph.initializer.append(
        helper.make_tensor("c", getattr(TensorProto, kind), [count], values)
    )
    assert not model.graph.initializer[-1].raw_data
    assert_survives(model, tmp_path)


def test_float_data_in_several_pieces():
    numbers = np.arange(1024, dtype=np.float32)
    tensor = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[1024]).SerializeToString()
    tensor += field(4, numbers[:512].tobytes()) + field(4, numbers[512:].tobytes())
    data = b"\x08\x07" + field(7, field(5, tensor)) + field(8, b"\x10\x0d")
    [initializer] = round_trip(data).graph.initializer
    np.testing.assert_array_equal(numpy_helper.to_array(initializer), numbers)


def test_names_that_are_not_utf8():
    data = dense().SerializeToString().replace(b"Identity", b"Ident\xff\xfey")
    with onnxfix.load(data) as model:
        assert model.to_bytes() == data
        assert model.check()[0].op.encode("utf-8", "surrogateescape") == b"Ident\xff\xfey"
