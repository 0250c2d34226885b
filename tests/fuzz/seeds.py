"""Write the fuzzer's seeds and its dictionary: `seeds.py FOLDER DICTIONARY`.

The seeds are ONNX's node tests, and the small models that our own tests hand to the core, each with
the options that the test gave. So a new rewrite has seeds as soon as it has a test.
"""

import hashlib
import sys
from pathlib import Path

import onnx
import onnxruntime
import pytest
from onnx import numpy_helper

import onnxfix

TESTS = Path(__file__).parents[1]
SUITES = [
    "api/test_findings.py",
    "checker",
    "fuzz",
    "io/test_impostors.py",
    "lower",
    "passes",
    "rules",
    "shapes",
    "surgery",
    "targets",
]
# These go through the node tests, which are seeds already, or damage models as the fuzzer does.
LEFT_OUT = "conformance or every_target or node_cases or damaged_nodes"
MAX_BYTES = 12_000
MAX_SEEDS_OF_A_TEST = 12


class Seeds:
    def __init__(self, folder):
        self.folder = folder
        self.words = set()
        folder.mkdir(parents=True, exist_ok=True)

    def add(self, data, requests=()):
        """`requests` are the pairs of key and value that harness.h lists."""
        tail = onnx.ModelProto()
        for key, value in requests:
            tail.metadata_props.add(key=key, value=value)
            self.words.add(value.encode())
        data += tail.SerializeToString()
        if len(data) <= MAX_BYTES:
            (self.folder / hashlib.sha1(data).hexdigest()).write_bytes(data)

    def add_node_case(self, case):
        """As it is, and with all inputs but the first as constants, which most rules need."""
        model = onnx.ModelProto()
        model.CopyFrom(case.model)
        self.add(model.SerializeToString(), [("option", "opset=11")])
        for info, data in list(zip(case.model.graph.input, case.data_sets[0][0]))[1:]:
            if hasattr(data, "dtype"):
                model.graph.initializer.append(numpy_helper.from_array(data, info.name))
                model.graph.input.remove(info)
        if model.graph.initializer:
            self.add(model.SerializeToString())

    def write_dictionary(self, path):
        for schema in onnx.defs.get_all_schemas():
            self.words.update(name.encode() for name in (schema.name, *schema.attributes))
        short = sorted(word for word in self.words if 0 < len(word) <= 64)
        escaped = ("".join(f"\\x{byte:02x}" for byte in word) for word in short)
        path.write_text("".join(f'"{word}"\n' for word in escaped))


class Harvest:
    """A pytest plugin that keeps what each test fixes, and ends the test where it would run it."""

    def __init__(self, seeds):
        self.seeds = seeds
        self.count = 0

    def keep(self, model, requests):
        try:
            data = model._call(model._handle.to_bytes)
        except onnxfix.Error:
            return
        self.seeds.add(data, requests)
        self.count += 1
        if self.count >= MAX_SEEDS_OF_A_TEST:
            pytest.skip()

    def watch(self, patch, method, describe):
        original = getattr(onnxfix.Model, method)

        def watched(model, *arguments, **keywords):
            self.keep(model, describe(*arguments, **keywords))
            return original(model, *arguments, **keywords)

        patch.setattr(onnxfix.Model, method, watched)

    def watch_loading(self, patch):
        load = onnxfix.Model.__init__

        def watched(model, source):
            try:
                load(model, source)
            except onnxfix.LoadError:
                if isinstance(source, Path) and source.is_file():
                    with source.open("rb") as file:
                        source = file.read(MAX_BYTES)
                if isinstance(source, bytes):
                    self.seeds.add(source)
                raise

        patch.setattr(onnxfix.Model, "__init__", watched)

    @pytest.fixture(autouse=True)
    def harvest(self, monkeypatch):
        self.count = 0
        start = onnxruntime.InferenceSession.__init__

        def start_unless_done(*arguments, **keywords):
            if self.count:
                pytest.skip()
            start(*arguments, **keywords)

        monkeypatch.setattr(onnxruntime.InferenceSession, "__init__", start_unless_done)
        self.watch_loading(monkeypatch)
        self.watch(monkeypatch, "fix", fix_requests)
        self.watch(monkeypatch, "check", check_requests)
        self.watch(monkeypatch, "cut", cut_requests)
        self.watch(monkeypatch, "retype", retype_requests)


def fix_requests(opset=None, target=None, input_shapes=None, grid_sample=None, simplify=True, **_):
    options = onnxfix._model.fix_options(opset, target, input_shapes, grid_sample, simplify)
    return [("option", option.decode(errors="replace")) for option in options]


def check_requests(target=None, **_):
    return fix_requests(target=target)


def cut_requests(inputs=None, outputs=None):
    sides = {"cut.input": inputs or [], "cut.output": outputs or []}
    listed = {key: [names] if isinstance(names, str) else names for key, names in sides.items()}
    return [(key, str(name)) for key, names in listed.items() for name in names]


def retype_requests(name, dtype):
    return [("retype", f"{dtype} {name}")]


def main(folder, dictionary):
    sys.path.insert(0, str(TESTS))
    from graphs import node_cases

    seeds = Seeds(folder)
    for case in node_cases().values():
        if "expanded" not in case.name:
            seeds.add_node_case(case)
    suites = [str(TESTS / suite) for suite in SUITES]
    quiet = ["-qq", "-rN", "--tb=no", "--assert=plain", "-p", "no:cacheprovider"]
    status = pytest.main([*quiet, "-k", f"not ({LEFT_OUT})", *suites], [Harvest(seeds)])
    if status not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
        sys.exit(status)
    seeds.write_dictionary(dictionary)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
