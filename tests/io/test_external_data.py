import os
import re

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import onnxfix
from files import (
    LFS_POINTER,
    assert_same_weights,
    dense,
    hugging_face_cache,
    linux_only,
    locations,
    names,
    not_under_asan,
    point_at,
    python,
    snapshot,
    weights,
    write,
    write_external,
)
from graphs import assert_close, parse, random_inputs, run


def assert_computes_dense(path):
    feeds = random_inputs(dense())
    assert_close(run(onnx.load(path), feeds), run(dense(), feeds))


def fix_file(source, destination, **options):
    with onnxfix.load(source) as model:
        assert model.fix().changes
        model.save(destination, **options)


@pytest.fixture
def source(tmp_path):
    return write_external(dense(), tmp_path / "in" / "m.onnx")


def test_in_place_leaves_a_shared_data_file_alone(source):
    sibling = source.with_name("sibling.onnx")
    sibling.write_bytes(source.read_bytes())
    before = snapshot(source.parent)
    fix_file(source, source)
    assert snapshot(source.parent)["weights.bin"] == before["weights.bin"]
    assert names(source.parent) == sorted(before)
    assert locations(source) == {"b": "weights.bin"}
    assert_computes_dense(source)
    assert_computes_dense(sibling)


def test_another_folder_gets_its_own_data(source, tmp_path):
    before = snapshot(source.parent)
    fix_file(source, tmp_path / "out.onnx")
    assert snapshot(source.parent) == before
    assert set(locations(tmp_path / "out.onnx").values()) == {"out.onnx.data"}
    assert_computes_dense(tmp_path / "out.onnx")


def test_a_data_file_in_the_way_is_kept_and_ours_named_by_content(source, tmp_path):
    (tmp_path / "out.onnx.data").write_bytes(b"another model's")
    for _ in range(2):
        fix_file(source, tmp_path / "out.onnx")
    [name] = set(locations(tmp_path / "out.onnx").values())
    assert re.fullmatch(r"out\.onnx\.[0-9a-f]{16}\.data", name)
    assert names(tmp_path) == sorted(["in", "out.onnx", "out.onnx.data", name])
    assert (tmp_path / "out.onnx.data").read_bytes() == b"another model's"
    assert_computes_dense(tmp_path / "out.onnx")


def test_inline_on_request(source, tmp_path):
    with onnxfix.load(source) as model:
        model.save(tmp_path / "out.onnx", external_data=False)
        assert onnx.load_from_string(model.to_bytes()) == dense()
    assert names(tmp_path) == ["in", "out.onnx"]
    assert onnx.load(tmp_path / "out.onnx") == dense()


def test_external_on_request_replaces_its_own_data(tmp_path):
    path = write_external(dense(), tmp_path / "m.onnx", "m.onnx.data")
    fix_file(path, path, external_data=True)
    assert names(tmp_path) == ["m.onnx", "m.onnx.data"]
    assert_computes_dense(path)


def test_a_later_save_does_not_point_into_a_replaced_data_file(tmp_path):
    path = write_external(dense(), tmp_path / "m.onnx", "m.onnx.data")
    with onnxfix.load(path) as model:
        model.fix()
        model.save(path, external_data=True)
        model.save(path)
    assert_computes_dense(path)


def test_only_large_tensors_move_out_and_the_largest_start_on_a_page(tmp_path):
    model = parse("() => () {}", tiny=(255,), odd=(257,), large=(1 << 18,))
    model.graph.initializer.append(
        helper.make_tensor("typed", TensorProto.FLOAT, [300], range(300))
    )
    onnxfix.load(model).save(tmp_path / "m.onnx", external_data=True)
    assert set(locations(tmp_path / "m.onnx")) == {"odd", "large", "typed"}
    large = onnx.load(tmp_path / "m.onnx", load_external_data=False).graph.initializer[2]
    assert {entry.key: entry.value for entry in large.external_data}["offset"] == "4096"
    assert_same_weights(tmp_path / "m.onnx", model)


def test_constant_nodes_in_subgraphs_and_functions(tmp_path):
    model = parse(
        """(bool c) => (float[2] y) {
            y = If(c) <then_branch = t () => (float[2] u) { u = local.Pair() },
                       else_branch = e () => (float[2] v) {
                           v = Constant<value = float[2] {0, 0}>()
                       }>
        }
        <domain: "local", opset_import: ["" : 17]>
        Pair () => (q) { q = Constant<value = float[2] {0, 0}>() }""",
        domains=["local"],
    )
    nodes = model.functions[0].node[0], model.graph.node[0].attribute[1].g.node[0]
    for i, node in enumerate(nodes):
        node.attribute[0].t.ClearField("float_data")
        point_at(node.attribute[0].t, location="data", offset=8 * i)
    (tmp_path / "data").write_bytes(np.float32([1, 2, 3, 4]).tobytes())
    inline = onnx.load_from_string(onnxfix.load(write(model, tmp_path / "m.onnx")).to_bytes())
    assert run(inline, {"c": np.array(True)})[0].tolist() == [1, 2]
    assert run(inline, {"c": np.array(False)})[0].tolist() == [3, 4]


def test_data_in_a_subfolder_without_offset_or_length(tmp_path):
    model = dense()
    (tmp_path / "重み files").mkdir()
    (tmp_path / "重み files" / "b").write_bytes(model.graph.initializer[1].raw_data)
    point_at(model.graph.initializer[1], location="重み files/b")
    assert (
        onnx.load_from_string(onnxfix.load(write(model, tmp_path / "m.onnx")).to_bytes()) == dense()
    )


@linux_only
def test_more_data_files_than_are_held_open(tmp_path):
    model = parse("() => () {}", **{f"w{i}": (300,) for i in range(150)})
    path = write_external(model, tmp_path / "in" / "m.onnx", None, all_tensors_to_one_file=False)
    assert len(names(path.parent)) == 151
    before = len(os.listdir("/proc/self/fd"))
    with onnxfix.load(path) as loaded:
        loaded.save(tmp_path / "out.onnx")
        assert len(os.listdir("/proc/self/fd")) <= before + 65
    assert len(os.listdir("/proc/self/fd")) <= before
    assert_same_weights(tmp_path / "out.onnx", model)


UNUSABLE = {
    "missing": ({"location": "gone.bin"}, "No such file"),
    "short": ({"location": "data", "offset": 1}, "it has 4096 bytes, but the tensor ends at 4097"),
    "far": ({"location": "data", "offset": 2**63 - 1, "length": 2**63 - 1}, "the tensor ends at"),
    "negative": ({"location": "data", "offset": -8}, "not a number"),
    "unnamed": ({}, "none is named"),
    "folder": ({"location": "folder"}, "it is a folder"),
    "pipe": ({"location": "pipe"}, "not a regular file"),
    "parent": ({"location": "../private"}, "outside the model's folder"),
    "same prefix": ({"location": "../inner/private"}, "outside the model's folder"),
    "link": ({"location": "link"}, "outside the model's folder"),
    "absolute": ({"location": "{root}/private"}, "must be relative"),
    "drive": ({"location": "C:\\private"}, "must be relative"),
    "share": ({"location": "\\\\host\\private"}, "must be relative"),
    "backslash": ({"location": "folder\\..\\..\\private"}, "outside the model's folder"),
    "out and in": ({"location": "../in/data"}, "outside the model's folder"),
    "above a link": ({"location": "here/../private"}, "outside the model's folder"),
    "maze": ({"location": "here/" * 50 + "data"}, "too many links"),
    "NUL": ({"location": "data\0/../../private"}, "NUL byte"),
    "blank": ({"location": ""}, "none is named"),
    "slash": ({"location": "data/"}, "names a folder"),
}


@pytest.mark.parametrize("case", UNUSABLE)
def test_unusable_data_is_a_finding_and_is_never_copied(case, tmp_path):
    entries, cause = UNUSABLE[case]
    model = dense()
    entries = {key: str(value).format(root=tmp_path) for key, value in entries.items()}
    point_at(model.graph.initializer[1], **entries)
    path = write(model, tmp_path / "in" / "m.onnx")
    for folder in ("in/folder", "inner"):
        (tmp_path / folder).mkdir()
    for name in ("in/data", "private", "inner/private"):
        (tmp_path / name).write_bytes(bytes(4096))
    (tmp_path / "in/link").symlink_to("../private")
    (tmp_path / "in/here").symlink_to(".")
    os.mkfifo(tmp_path / "in/pipe")

    with onnxfix.load(path) as loaded:
        [finding] = loaded.check()
        assert finding.code == "unreadable-tensor"
        assert "'b'" in finding.message
        assert cause in finding.message
        for attempt in (loaded.to_bytes, lambda: loaded.save(tmp_path / "out.onnx")):
            with pytest.raises(onnxfix.LoadError, match=f"m.onnx.*{cause}"):
                attempt()
        assert names(tmp_path) == ["in", "inner", "private"]
        loaded.fix()
        loaded.save(path)
    assert model.graph.initializer[1] in onnx.load(path, load_external_data=False).graph.initializer


def messages(path):
    with onnxfix.load(path) as model:
        return [f.message for f in model.check() if f.code == "unreadable-tensor"]


@pytest.mark.parametrize("location", ["../out/x", "file", "folder/x", "folder/x/../../in/data"])
def test_the_message_tells_nothing_of_what_lies_outside(location, tmp_path):
    model = dense()
    point_at(model.graph.initializer[1], location=location)
    path = write(model, tmp_path / "in" / "m.onnx")
    (tmp_path / "in/data").write_bytes(bytes(4096))
    (tmp_path / "in/file").symlink_to("../out/x")
    (tmp_path / "in/folder").symlink_to("../out")
    [expected] = messages(path)
    secret = tmp_path / "out/x"
    for change in (
        secret.parent.mkdir,
        lambda: secret.write_bytes(LFS_POINTER),
        lambda: secret.write_bytes(bytes(4096)),
        secret.unlink,
        secret.mkdir,
    ):
        change()
        assert messages(path) == [expected]


@pytest.mark.parametrize("location", ["./data", "sub/../data", "sub//link", "here/data", "x:0"])
def test_detours_inside_the_folder(location, tmp_path):
    model = dense()
    (tmp_path / "data").write_bytes(model.graph.initializer[1].raw_data)
    (tmp_path / "sub").mkdir()
    for link, target in (("sub/link", "../data"), ("here", "."), ("x:0", tmp_path / "data")):
        (tmp_path / link).symlink_to(target)
    point_at(model.graph.initializer[1], location=location, length=0)
    assert onnxfix.load(write(model, tmp_path / "m.onnx")).to_bytes() == dense().SerializeToString()


def test_a_second_location_cannot_hide_the_first(source):
    model = onnx.load(source, load_external_data=False)
    point_at(model.graph.initializer[0], location="../private")
    model.graph.initializer[0].external_data.add(key="location", value="weights.bin")
    [message] = messages(write(model, source))
    assert "a second one" in message


def test_a_length_that_does_not_fit_the_tensor(source):
    model = onnx.load(source, load_external_data=False)
    point_at(model.graph.initializer[0], location="weights.bin", length=8)
    [message] = messages(write(model, source))
    assert "'a' cannot be read: it holds 8 bytes, but its type and shape need 4096" in message


@pytest.mark.parametrize(
    ("content", "first", "cause"),
    [
        (None, "'w0' and 29 more", "No such file"),
        (b"", "'w0' and 29 more", "it has 0 bytes"),
        (bytes(12001), "'w10' and 19 more", "it has 12001 bytes"),
        (b"<html>Sign in</html>", "'w0' and 29 more", "a web page"),
    ],
    ids=["missing", "empty", "short", "page"],
)
def test_one_finding_for_a_data_file(content, first, cause, tmp_path):
    model = parse("() => () {}", **{f"w{i}": (300,) for i in range(30)})
    path = write_external(model, tmp_path / "m.onnx")
    (tmp_path / "weights.bin").unlink()
    if content is not None:
        (tmp_path / "weights.bin").write_bytes(content)
    [message] = messages(path)
    assert message.startswith(f"the initializer {first} tensors cannot be read: its data file")
    assert cause in message


def test_many_missing_files_are_counted(tmp_path):
    model = parse("() => () {}", **{f"w{i}": (1,) for i in range(30)})
    for tensor in model.graph.initializer:
        point_at(tensor, location=tensor.name)
    *listed, rest = messages(write(model, tmp_path / "m.onnx"))
    assert len(listed) == 10
    assert rest.startswith("30 data files in all")


def test_a_pointer_is_not_read_as_a_small_tensor(tmp_path):
    model = parse("(float[2] x) => (float[2] y) { n = Neg(w) y = Add(x, n) }", w=(2,))
    point_at(model.graph.initializer[0], location="data")
    (tmp_path / "data").write_bytes(LFS_POINTER)
    with onnxfix.load(write(model, tmp_path / "m.onnx")) as loaded:
        report = loaded.fix()
    assert [finding.code for finding in report.findings] == ["lfs-pointer"]
    assert report.operators["Neg"] == (1, 1)


def test_missing_data_that_no_node_leads_to(tmp_path):
    model = dense()
    function = model.functions.add(name="Idle", domain="local")
    attribute = function.node.add(op_type="Constant", output=["k"]).attribute.add(name="value")
    point_at(attribute.t, location="gone")
    [message] = messages(write(model, tmp_path / "m.onnx"))
    assert "'gone'" in message


def test_bytes_have_no_folder_but_an_open_file_has(source, monkeypatch):
    monkeypatch.chdir(source.parent)
    with pytest.raises(onnxfix.LoadError, match="loaded from memory"):
        onnxfix.load(source.read_bytes()).to_bytes()
    with source.open("rb") as file:
        assert onnx.load_from_string(onnxfix.load(file).to_bytes()) == dense()


@pytest.mark.parametrize(
    "shared", [[], ["weights.bin"], ["m.onnx"], ["m.onnx", "weights.bin"]], ids=str
)
def test_the_hugging_face_cache(shared, source, tmp_path):
    link = hugging_face_cache(source, tmp_path / "cache", shared)
    before = snapshot(tmp_path / "cache")
    fix_file(link, tmp_path / "out.onnx")
    assert_computes_dense(tmp_path / "out.onnx")
    with pytest.raises(onnxfix.SaveError, match="symbolic link"):
        fix_file(link, link)
    assert snapshot(tmp_path / "cache") == before


def test_a_model_outside_the_cache_cannot_name_its_blobs(source, tmp_path):
    link = hugging_face_cache(source, tmp_path / "cache", ["weights.bin"])
    source.with_name("weights.bin").unlink()
    source.with_name("weights.bin").symlink_to(link.with_name("weights.bin"))
    with pytest.raises(onnxfix.LoadError, match="outside the model's folder"):
        onnxfix.load(source).to_bytes()


def test_a_lone_link_finds_the_data_beside_its_target(source, tmp_path):
    (tmp_path / "link.onnx").symlink_to(source)
    assert onnx.load_from_string(onnxfix.load(tmp_path / "link.onnx").to_bytes()) == dense()


def test_computed_weights_past_the_memory_budget(tmp_path):
    sizes = {f"w{i}": (1500, 1500) for i in range(4)}
    outputs = ", ".join(f"float[1500, 1500] y{i}" for i in range(4))
    nodes = " ".join(f"t{i} = Neg(w{i}) y{i} = Max(x, t{i})" for i in range(4))
    model = parse(f"(float[1500, 1500] x) => ({outputs}) {{ {nodes} }}", **sizes)
    fix_file(write(model, tmp_path / "m.onnx"), tmp_path / "out.onnx")
    np.testing.assert_equal(
        weights(onnx.load(tmp_path / "out.onnx")),
        {f"t{i}": -weight for i, weight in enumerate(weights(model).values())},
    )


LARGE = """
import sys, onnxfix
model = onnxfix.load(sys.argv[1])
assert model.fix().changes
try:
    model.to_bytes()
except onnxfix.SaveError as error:
    print(error)
model.save(sys.argv[2], external_data=False)
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


@linux_only
@not_under_asan
def test_a_model_over_2_gb_in_little_memory(tmp_path):
    size = 2**31 + 4096
    model = parse(
        "(int64[n] i) => (float[n] y) { a = Gather(table, i) b = Identity(a) y = Add(b, last) }"
    )
    for name, offset, length in (("table", 0, size), ("last", size, 4)):
        tensor = model.graph.initializer.add(name=name, data_type=1, dims=[length // 4])
        point_at(tensor, location="sparse", offset=offset, length=length)
    with open(tmp_path / "sparse", "wb") as file:
        file.seek(size - 4)
        file.write(b"tailLAST")

    result = python("-c", LARGE, write(model, tmp_path / "m.onnx"), tmp_path / "out.onnx")
    assert result.returncode == 0, result.stderr
    refusal, peak_kb = result.stdout.splitlines()
    assert "2 GB" in refusal
    assert int(peak_kb) < 50_000
    ends = []
    with open(tmp_path / "out.onnx.data", "rb") as file:
        for tensor in onnx.load(tmp_path / "out.onnx", load_external_data=False).graph.initializer:
            entries = {entry.key: entry.value for entry in tensor.external_data}
            file.seek(int(entries["offset"]) + int(entries["length"]) - 4)
            ends.append(file.read(4))
    assert ends == [b"tail", b"LAST"]
