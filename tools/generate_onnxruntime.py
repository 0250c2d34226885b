"""Write csrc/targets/onnxruntime_*.def by loading one-node models in each release of onnxruntime.

    python tools/generate_onnxruntime.py FOLDER python3.8

The releases are installed in FOLDER, where their answers are kept too. Those before 1.19 need an
old Python and NumPy. Asking the real thing covers all that it does without a kernel: it expands an
operator that ONNX defines by a function, and casts float16 to float32.
"""

from __future__ import annotations

import argparse
import hashlib
import itertools
import json
import os
import pickle
import re
import subprocess
import sys
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import onnx
from onnx import AttributeProto, TensorProto, helper
from onnx.defs import OpSchema, get_schema, onnx_opset_version

HERE = Path(__file__).resolve().parent
TARGETS = HERE.parent / "csrc" / "targets"
OLD = "1.6.0 1.7.0 1.8.1 1.9.0 1.10.0 1.11.1 1.12.1 1.13.1 1.14.1 1.15.1 1.16.3 1.17.3 1.18.1"
NEW = (
    "1.19.2 1.20.1 1.21.1 1.22.1 1.23.2 1.24.4 1.25.1 1.26.0 1.27.0 1.28.0 1.29.0 1.30.0 1.31.1 "
    "1.32.0"
)
VERSIONS = [*OLD.split(), *NEW.split()]
NAMES = [version.rpartition(".")[0] for version in VERSIONS]
OLDEST_OPSET = 7

NO_KERNEL = re.compile(
    "Could not find an implementation|Failed to find kernel|Kernel not found|is deprecated"
)
NO_SCHEMA = re.compile("No Op registered|is not a registered function")
USUAL_TYPES = ["float", "int64", "uint8", "bool"]
# Each chooses the type of the output.
TYPE_ATTRIBUTES = ("to", "dtype", "output_datatype")
# ONNX builds the function of these only for known ranks.
RANKS = {
    "Attention": [4, 4, 4, 4, 4, 4],
    "CausalConvWithState": [3, 3],
    "GroupNormalization": [4, 1, 1],
    "LayerNormalization": [2, 1, 1],
    "NegativeLogLikelihoodLoss": [2, 1],
    "RMSNormalization": [2, 1],
    "SoftmaxCrossEntropyLoss": [2, 1],
}
# These need no kernel, or a subgraph to be probed with. onnxruntime.c has OneHot's types.
ALWAYS_THERE = {"Constant", "If", "Loop", "Scan", "SequenceMap"}
TYPED_BY_HAND = {"OneHot"}
PLAUSIBLE: dict[int, Any] = {
    AttributeProto.INT: 1,
    AttributeProto.INTS: [1],
    AttributeProto.FLOAT: 1.0,
    AttributeProto.FLOATS: [1.0],
    AttributeProto.STRING: "i",
}


class Probe(NamedTuple):
    op: str
    since: int
    operand: str  # such as "in0", or "" for the usual types
    dtype: str


def _model(
    node: onnx.NodeProto, inputs: list[onnx.ValueInfoProto], opset: int, ir_version: int = 4
) -> bytes:
    outputs = [onnx.ValueInfoProto(name=name) for name in node.output]
    imports = [helper.make_opsetid(domain, n) for domain, n in {node.domain: 1, "": opset}.items()]
    graph = helper.make_graph([node], "probe", inputs, outputs)
    model = helper.make_model(graph, opset_imports=imports, ir_version=ir_version)
    return model.SerializeToString()


def _type_proto(text: str, rank: int | None) -> onnx.TypeProto:
    kind, _, rest = text.partition("(")
    if kind == "seq":
        return helper.make_sequence_type_proto(_type_proto(rest[:-1], None))
    if kind == "optional":
        return helper.make_optional_type_proto(_type_proto(rest[:-1], None))
    return helper.make_tensor_type_proto(_number(text), None if rank is None else [2] * rank)


def _element(text: str) -> str:
    return text.rpartition("(")[2].rstrip(")")


def _number(text: str) -> int:
    return TensorProto.DataType.Value(_element(text).upper())


def _attributes(schema: OpSchema, types: dict[str, str]) -> dict[str, Any]:
    required = {name: a for name, a in schema.attributes.items() if a.required}
    attributes = {n: PLAUSIBLE[a.type] for n, a in required.items() if a.type in PLAUSIBLE}
    result = types.get(schema.outputs[0].type_str)
    for name in TYPE_ATTRIBUTES:
        if result and name in schema.attributes and schema.attributes[name].type.name == "INT":
            attributes[name] = _number(result)
    if schema.name == "ConstantOfShape" and result:
        attributes["value"] = helper.make_tensor("value", _number(result), [1], [1])
    return attributes


def _node_model(schema: OpSchema, opset: int, types: dict[str, str]) -> bytes:
    """An optional input is given only if it brings a type of its own, or is a bound of Clip."""
    names, inputs, seen = [], [], set()
    ranks = RANKS.get(schema.name, [])
    for i, formal in enumerate(schema.inputs):
        is_optional = formal.option == OpSchema.FormalParameterOption.Optional
        adds_nothing = formal.type_str in seen or formal.type_str not in types
        if is_optional and adds_nothing and schema.name != "Clip":
            names.append("")
            continue
        seen.add(formal.type_str)
        names.append(f"in{i}")
        text, rank = types.get(formal.type_str, formal.type_str), dict(enumerate(ranks)).get(i)
        inputs.append(helper.make_value_info(names[-1], _type_proto(text, rank)))
    while names and not names[-1]:
        names.pop()
    outputs = [f"out{i}" for i in range(max(schema.min_output, 1))]
    node = helper.make_node(schema.name, names, outputs, **_attributes(schema, types))
    # Before opset 6 it cannot cast float16, whatever the operator.
    is_current = (
        opset < OLDEST_OPSET and get_schema(schema.name, OLDEST_OPSET).since_version == opset
    )
    return _model(node, inputs, OLDEST_OPSET if is_current else opset)


def _usual(allowed: list[str]) -> str:
    order = {name: i for i, name in enumerate(USUAL_TYPES)}
    return min(allowed, key=lambda t: (t.count("("), order.get(_element(t), len(order)), t))


def _operand(schema: OpSchema, variable: str) -> str | None:
    """The first that has the type. An output counts only if an attribute chooses its type."""
    for i, formal in enumerate(schema.inputs):
        if formal.type_str == variable:
            is_zero_point = schema.name == "QuantizeLinear" and "zero" in formal.name
            return "out0" if is_zero_point else f"in{i}"
    is_chosen = schema.name == "ConstantOfShape" or set(TYPE_ATTRIBUTES) & set(schema.attributes)
    return "out0" if is_chosen and schema.outputs[0].type_str == variable else None


def _opsets(schema: OpSchema) -> list[int]:
    """A function may come in a later opset than its operator, and cease to fit in a later one."""
    version, functions = schema.since_version, schema.all_function_opset_versions
    later = range(max(min(functions), version + 1), onnx_opset_version() + 1) if functions else ()
    return [version, *(n for n in later if get_schema(schema.name, n).since_version == version)]


def _probes(schema: OpSchema, opset: int) -> Iterator[tuple[Probe, list[bytes]]]:
    """A type counts as missing if it fails both among the usual types and among its own."""
    allowed = {c.type_param_str: c.allowed_type_strs for c in schema.type_constraints}
    usual = {variable: _usual(types) for variable, types in allowed.items()}
    yield Probe(schema.name, opset, "", ""), [_node_model(schema, opset, usual)]
    if opset not in (schema.since_version, *schema.all_function_opset_versions):
        return
    for variable, types in allowed.items():
        operand = _operand(schema, variable)
        for text in types if operand and schema.name not in TYPED_BY_HAND else ():
            if text.startswith("tensor(") and "complex" not in text and text != usual[variable]:
                alone = {**usual, variable: text}
                together = {v: text if text in allowed[v] else usual[v] for v in allowed}
                models = dict.fromkeys(
                    _node_model(schema, opset, each) for each in (alone, together)
                )
                dtype = {"float": "float32", "double": "float64"}.get(_element(text))
                key = Probe(schema.name, opset, operand, dtype or _element(text))
                yield key, list(models)


def _shows_gap(error: str, usual_error: str) -> bool:
    """A probe may be invalid in itself, so not every error counts."""
    is_valid = not usual_error or bool(NO_KERNEL.search(usual_error))
    is_due_to_type = is_valid and bool(error) and "InferenceError" not in error
    return is_due_to_type or bool(NO_KERNEL.search(error))


class Release:
    def __init__(self, folder: Path, version: str, old_python: str) -> None:
        self._folder = folder / version
        self._python = old_python if version in OLD.split() else sys.executable
        self._path = [self._folder]
        self._install(self._folder, "--no-deps", f"onnxruntime=={version}")
        if version in OLD.split():
            self._install(folder / "numpy", "numpy<2")
            self._path.append(folder / "numpy")
        self.opset, self.ir_version, self.kernels = self._bounds()

    def _install(self, folder: Path, *arguments: str) -> None:
        if not folder.exists():
            command = [self._python, "-m", "pip", "install", "-q", "--target", str(folder)]
            subprocess.run([*command, *arguments], check=True)

    def ask(self, questions: dict[Any, list[bytes]]) -> tuple[list[str], Any]:
        """The error for each question in order, and the kernels that the release lists."""
        digests = [hashlib.sha256(b"".join(models)).digest() for models in questions.values()]
        file = self._folder / "answers.pickle"
        errors, kernels = pickle.loads(file.read_bytes()) if file.exists() else ({}, None)
        while new := {d: m for d, m in zip(digests, questions.values()) if d not in errors}:
            reply = subprocess.run(
                [self._python, HERE / "probe_onnxruntime.py"],
                input=pickle.dumps(list(new.values()), protocol=4),
                stdout=subprocess.PIPE,
                env={**os.environ, "PYTHONPATH": os.pathsep.join(map(str, self._path))},
                check=False,
            )
            listed, *answers = map(json.loads, reply.stdout.splitlines())
            kernels = {tuple(kernel) for kernel in listed}
            # Old releases crash on some operands without a shape and on some functions.
            errors.update(zip(new, [*answers, "crash"]))
            file.write_bytes(pickle.dumps((errors, kernels)))
        return [errors[digest] for digest in digests], kernels

    def _bounds(self) -> tuple[int, int, Any]:
        node = helper.make_node("Abs", ["x"], ["y"])
        x = [helper.make_tensor_value_info("x", TensorProto.FLOAT, [1])]
        questions = {("opset", n): [_model(node, x, n)] for n in range(7, 40)}
        questions.update({("ir", n): [_model(node, x, 7, n)] for n in range(3, 20)})
        errors, kernels = self.ask(questions)
        loaded = [key for key, error in zip(questions, errors) if not error]
        opset, ir = (max(n for kind, n in loaded if kind == wanted) for wanted in ("opset", "ir"))
        return opset, ir, kernels

    def lacks(self, probes: dict[Probe, list[bytes]]) -> dict[Probe, bool]:
        reachable = {key: models for key, models in probes.items() if key.since <= self.opset}
        errors = dict(zip(reachable, self.ask(reachable)[0]))
        return {
            key: _shows_gap(error, errors[key._replace(operand="", dtype="")])
            for key, error in errors.items()
        }

    def known_of(self, candidates: set[tuple[str, str]]) -> set[tuple[str, str]]:
        """Those of a later release's kernels that it has a schema for."""
        nodes = {(d, op): helper.make_node(op, [], ["y"], domain=d) for d, op in sorted(candidates)}
        errors = self.ask({key: [_model(node, [], 9)] for key, node in nodes.items()})[0]
        return {key for key, error in zip(nodes, errors) if not NO_SCHEMA.search(error)}


def _spans(states: list[bool | None]) -> str:
    """The releases whose state is true, as a row writes them. None goes with its neighbours."""
    known = [i for i, state in enumerate(states) if state is not None]
    spans = []
    for state, run in itertools.groupby(known, key=states.__getitem__):
        members = list(run)
        first = "" if members[0] == known[0] else NAMES[members[0]]
        last = "" if members[-1] == known[-1] else NAMES[members[-1]]
        if state:
            spans.append(first if first == last else f"{first}..{last}")
    return " ".join(spans)


def _opset_conditions(lacking: dict[int, bool]) -> Iterator[str]:
    """One for each run of an operator's versions that are lacking."""
    versions = sorted(lacking)
    for lacks, run in itertools.groupby(versions, key=lacking.__getitem__):
        members = list(run)
        later = [since for since in versions if since > members[-1]]
        bounds = [f"opset >= {members[0]}"] if members[0] != versions[0] else []
        if lacks:
            yield " and ".join(bounds + [f"opset < {since}" for since in later[:1]])


Gaps = dict[tuple[str, str, str], set[str]]


def _gaps(lacks: dict[Probe, bool]) -> tuple[set[str], Gaps]:
    """The operators that a release has, and the opsets in which each lacks a kernel for a type."""
    works = {(key.op, key.since) for key, is_lacking in lacks.items() if not is_lacking}
    operators = {op for op, _ in works}
    versions: dict[tuple[str, str, str], dict[int, bool]] = defaultdict(dict)
    for key, is_lacking in lacks.items():
        if not key.operand and key.op in operators:
            versions[key.op, "", ""][key.since] = (key.op, key.since) not in works
        elif (key.op, key.since) in works:
            versions[key.op, key.operand, key.dtype][key.since] = is_lacking
    return operators, {key: set(_opset_conditions(each)) for key, each in versions.items()}


def _grouped(pairs: Iterable[tuple[Any, str]]) -> list[tuple[Any, list[str]]]:
    groups = defaultdict(list)
    for key, item in sorted(pairs):
        groups[key].append(item)
    return sorted(groups.items(), key=lambda group: (group[1], group[0]))


def _limit_rows(gaps: list[Gaps]) -> Iterator[str]:
    atoms = {(key, opsets) for each in gaps for key, found in each.items() for opsets in found}
    by_type = []
    for key, opsets in atoms:
        states = [opsets in each[key] if key in each else None for each in gaps]
        by_type.append(((key[0], key[1], opsets, _spans(states)), key[2]))
    by_operator = []
    for (op, operand, opsets, releases), dtypes in _grouped(by_type):
        types = f"type({operand}) in [{', '.join(dtypes)}]" if operand else ""
        when = " and ".join(filter(None, [opsets, types]))
        by_operator.append(((releases, when, "NO_TYPE" if operand else "NO_VERSION"), op))
    for (releases, when, macro), operators in _grouped(by_operator):
        yield _call(macro, " ".join(operators), releases, when)


def _call(macro: str, *texts: str) -> str:
    line = f"{macro}({', '.join(f'{chr(34)}{text}{chr(34)}' for text in texts)})"
    if len(line) <= 100:
        return line
    wrapped = (textwrap.wrap(text, 88, drop_whitespace=False) or [""] for text in texts)
    indent = "\n" + " " * (len(macro) + 1)
    arguments = (indent.join(f'"{part}"' for part in parts) for parts in wrapped)
    return f"{macro}({f',{indent}'.join(arguments)})"


def _support_rows(operators: list[set[str]]) -> Iterator[str]:
    pairs = [(_spans([op in each for each in operators]), op) for op in set().union(*operators)]
    for releases, names in _grouped(pairs):
        yield _call("HAS", releases, " ".join(names))


def _preferred_opset(lacks: dict[Probe, bool], highest: int) -> int:
    """The last opset before an operator that it has loses its kernel."""
    works = {(key.op, key.since) for key, is_lacking in lacks.items() if not is_lacking}
    losses = [
        key.since
        for key in lacks
        if key.since > OLDEST_OPSET
        and (key.op, key.since) not in works
        and not get_schema(key.op, key.since).deprecated
        and any((key.op, since) in works for since in range(1, key.since))
    ]
    return min(losses, default=highest + 1) - 1


def _write(name: str, rows: Iterable[str]) -> None:
    header = "/* Generated by tools/generate_onnxruntime.py. */"
    text = "\n".join([header, *rows, ""])
    (TARGETS / f"onnxruntime_{name}.def").write_text(text, encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("old_python")
    options = parser.parse_args()
    releases = [Release(options.folder, version, options.old_python) for version in VERSIONS]
    schemas = [s for s in onnx.defs.get_all_schemas_with_history() if not s.domain]
    probed = [schema for schema in schemas if schema.name not in ALWAYS_THERE]
    probes = dict(pair for s in probed for opset in _opsets(s) for pair in _probes(s, opset))
    standard = {("", schema.name) for schema in schemas}
    first_listed = next(release.kernels for release in releases if release.kernels)
    bounds, operators, gaps = [], [], []
    for name, release in zip(NAMES, releases):
        lacks = release.lacks(probes)
        found, lacking = _gaps(lacks)
        preferred = _preferred_opset(lacks, release.opset)
        bounds.append(f'RELEASE("{name}", {release.opset}, {preferred}, {release.ir_version})')
        kernels = release.kernels - standard or release.known_of(first_listed - standard)
        others = {f"{domain}::{op}" if domain else op for domain, op in kernels}
        given = {s.name for s in schemas if s.since_version <= release.opset} & ALWAYS_THERE
        operators.append(found | others | given)
        gaps.append(lacking)
    _write("releases", bounds)
    _write("operators", _support_rows(operators))
    _write("kernels", _limit_rows(gaps))


if __name__ == "__main__":
    main()
