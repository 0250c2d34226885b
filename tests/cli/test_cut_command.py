import runpy
from pathlib import Path

import onnx

import onnxfix
from files import dense, locations, snapshot, write, write_external
from graphs import parse


def test_it_shows_the_interface_of_the_part(cli, tmp_path):
    write(dense(), tmp_path / "m.onnx")
    result = cli("cut", "m.onnx", "--inputs", "p", "x", "--outputs", "r", "-o", "part.onnx")
    assert (result.status, result.err) == (0, "")
    assert result.out.splitlines() == [
        "m.onnx: kept 2 of 5 nodes in part.onnx",
        "  input   p  float32[n, 32]",
        "  input   x  float32[n, 32]",
        "  output  r  float32[n, 32]",
        "  note: no output depends on the input 'x'",
    ]
    assert [info.name for info in onnxfix.load("part.onnx").outputs] == ["r"]


def test_a_refusal_writes_nothing(cli, tmp_path):
    write(dense(), tmp_path / "m.onnx")
    before = snapshot(tmp_path)
    for words, problem in (
        (["--outputs", "r"], "cut needs -o"),
        (["--outputs", "R", "-o", "m.onnx"], "m.onnx: no value is named 'R'; did you mean 'r'?"),
        (["--inputs", "t", "-o", "part.onnx"], "m.onnx: the cut lacks the input 'x'"),
    ):
        result = cli("cut", "m.onnx", *words)
        assert (result.status, result.out) == (2, "")
        assert problem in result.err
    assert snapshot(tmp_path) == before


def test_it_may_replace_its_source_and_leaves_the_data_file_alone(cli, tmp_path):
    path = write_external(dense(), tmp_path / "m.onnx")
    data = snapshot(tmp_path)["weights.bin"]
    assert cli("cut", "m.onnx", "--inputs", "r", "-o", "m.onnx").status == 0
    assert locations(path) == {"b": "weights.bin"}
    assert snapshot(tmp_path)["weights.bin"] == data


def test_the_example(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "cut.py"), run_name="__main__")
    typo, refusal, *part = capsys.readouterr().out.splitlines()
    assert typo.endswith("did you mean 'hidden'?")
    assert refusal.endswith("adding 'stem' to the inputs would close it")
    assert part == [
        "hidden float32 ('batch', 2, 'size0', 4)",
        "stem float32 ('batch', 2, 'size0', 4)",
        "block float32 ('batch', 2, 'size0', 4)",
        "weights: scale",
    ]


def test_the_sources_data_file_is_no_destination(cli):
    model = parse("(float[64] x) => (float[64] y) { a = Mul(x, w) y = Relu(a) }", w=(64,))
    onnx.save(model, "m.onnx", save_as_external_data=True, location="m.data", size_threshold=0)
    weights = Path("m.data").read_bytes()
    status, _, err = cli("cut", "m.onnx", "-o", "m.data", "--inputs", "a")
    assert (status, Path("m.data").read_bytes()) == (2, weights)
    assert "holds the weights of the source" in err
