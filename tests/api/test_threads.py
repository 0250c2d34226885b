"""Threads, the GIL, and cancelling."""

import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import onnx
import pytest
from onnx import helper

import onnxfix
from files import dense, field, names, not_under_asan, python, write
from onnxfix import _core

THREADS = 8
LONG = 20000  # Nodes: the core reports progress every 16,384.


def chain(length):
    nodes = [helper.make_node("Relu", [f"v{i}"], [f"v{i + 1}"]) for i in range(length)]
    ends = [[helper.make_tensor_value_info(f"v{i}", 1, ["n"])] for i in (0, length)]
    graph = helper.make_graph(nodes, "chain", *ends)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


@pytest.fixture(scope="module")
def long_path(tmp_path_factory):
    return write(chain(LONG), tmp_path_factory.mktemp("threads") / "long.onnx")


def releases_the_gil(prepare):
    """Whether another thread gets to run while this one is inside a call that `prepare` returns.

    Threads are never switched by force here, so it cannot happen otherwise. The system need not
    wake the other thread in time, hence the attempts.
    """
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        for _ in range(200):
            call, gate, ran = prepare(), threading.Lock(), []
            gate.acquire()
            other = threading.Thread(target=lambda g=gate, r=ran: r.append(g.acquire()))
            other.start()
            gate.release()
            call()
            ran_meanwhile = bool(ran)
            other.join()
            if ran_meanwhile:
                return True
        return False
    finally:
        sys.setswitchinterval(interval)


def test_the_probe_tells_a_call_that_keeps_the_gil():
    assert not releases_the_gil(lambda: lambda: sum(range(5000)))


def edit(model, name, *arguments):
    return _core.graph_request(model._handle, name, arguments)


def long_edit(model, path):
    first = model.graph.inputs[0]
    return lambda: first.declare("float32", ["other"])


def large_constant(model, path):
    assert model.graph.inputs
    data = bytes(8 << 20)
    return lambda: edit(model, "add_constant", 0, None, b"uint8", [len(data)], data)


# Each is one call into the core, since any other would release the GIL for it.
CALLS = {
    "load": lambda m, path: lambda: m._spare.load(bytes(path)),
    "load_bytes": lambda m, path: partial(m._spare.load_bytes, path.read_bytes()),
    "fix": lambda m, path: lambda: m._handle.fix((), None),
    "check": lambda m, path: lambda: m._handle.check((), None),
    "save": lambda m, path: lambda: m._handle.save(bytes(path.with_name("out")), 0, None),
    "to_bytes": lambda m, path: m._handle.to_bytes,
    "summary": lambda m, path: m._handle.summary,
    "outline": lambda m, path: m._handle.outline,
    "close": lambda m, path: m._handle.close,
    "cut": lambda m, path: lambda: _core.cut(m._handle, None, b"v9\0", None),
    "retype": lambda m, path: lambda: _core.retype(m._handle, ((b"v0", 0, 11),), None),
    "explain": lambda m, path: lambda: _core.explain_values(m._handle, b"v9\0", None),
    "doubts": lambda m, path: lambda: _core.list_doubtful_outputs(m._handle, None),
    "steps": lambda m, path: lambda: _core.fix_in_steps(m._handle, b"", 1, False),
    "weights": lambda m, path: lambda: _core.measure_weights(m._handle),
    "costs": lambda m, path: lambda: _core.count_costs(m._handle, ()),
    "survey": lambda m, path: lambda: _core.survey_inputs(m._handle, ()),
    "open the graph": lambda m, path: lambda: edit(m, "graph_inputs", 0),
    "long edit": long_edit,
    "large constant": large_constant,
}


@pytest.mark.parametrize("name", CALLS)
def test_long_work_releases_the_gil(name, long_path):
    def prepare():
        model = onnxfix.load(long_path)
        model._spare = _core.Handle()
        call = CALLS[name](model, long_path)
        return lambda: (call(), model)

    assert releases_the_gil(prepare)


def everything(source, path):
    with onnxfix.load(source) as model:
        findings = model.check("tensorrt:8.2")
        report = model.fix(opset=13, target="rknn")
        model.retype("x", "float64").cut(outputs="r")
        model.save(path, external_data=True)
        texts = [str(each) for each in (*findings, *report.changes, model.explain("r"))]
        return texts, model.info().operators, model.to_bytes()


@pytest.mark.filterwarnings("ignore:.*can round numbers")
def test_threads_with_a_model_each(tmp_path):
    source = write(dense(), tmp_path / "m.onnx")
    with ThreadPoolExecutor(THREADS) as pool:
        results = list(pool.map(lambda i: everything(source, tmp_path / str(i % 3)), range(32)))
    assert results == [everything(source, tmp_path / "alone")] * 32
    assert {onnxfix.load(tmp_path / name).to_bytes() for name in "012"} == {results[0][2]}


def test_threads_that_share_a_model(tmp_path):
    path = write(dense(), tmp_path / "m.onnx")
    with onnxfix.load(path) as alone:
        alone.fix()
        expected = alone.to_bytes()

    def work(_):
        changed = bool(model.fix().changes)
        model.save(path)
        assert (model.check(), model.to_bytes()) == ([], expected)
        return changed

    with onnxfix.load(path) as model, ThreadPoolExecutor(THREADS) as pool:
        assert sum(pool.map(work, range(32))) == 1
    assert (names(tmp_path), path.read_bytes()) == (["m.onnx"], expected)


def test_close_waits_for_the_work_of_another_thread(long_path):
    model = onnxfix.load(long_path)
    closer = threading.Thread(target=model.close)

    def meanwhile(stage, done, total):
        if not closer.ident:
            closer.start()
        assert closer.is_alive()
        with pytest.raises(ValueError, match="in use"):
            model.close()

    model._progress = meanwhile
    assert model.fix().changes
    closer.join()
    with pytest.raises(ValueError, match="closed"):
        model.check()


@pytest.mark.parametrize("name", ["fix", "costs", "survey", "open the graph", "long edit"])
def test_ctrl_c_cancels_work_and_leaves_the_model(name, long_path):
    model = onnxfix.load(long_path)
    call, was_busy = CALLS[name](model, long_path), []

    def interrupt(number, frame):
        try:
            model._handle.borrow(None, -1)
        except ValueError as error:
            was_busy.append("in use" in str(error))
        if was_busy[-1]:
            raise KeyboardInterrupt
        signal.setitimer(signal.ITIMER_REAL, 0.0001)

    previous = signal.signal(signal.SIGALRM, interrupt)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.0001)
        with pytest.raises(KeyboardInterrupt):
            call()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    assert model.to_bytes() == long_path.read_bytes()


ON_A_SMALL_STACK = """
import sys, threading, onnxfix
def work():
    model = onnxfix.load(sys.argv[1])
    model.check("tensorrt:8.2"), model.info(), model.explain("v"), model.graph.nodes
    model.fix(opset=11, target="rknn")
    model.save(sys.argv[1])
    print(model.opset)
threading.stack_size(int(sys.argv[2]) << 10)
threading.Thread(target=work).start()
"""


def nested_ifs(depth):
    """As bytes, since Python's protobuf refuses to nest so deeply."""

    def graph(nodes, output, *inputs):
        outputs = [helper.make_tensor_value_info(output, 1, ["n"])]
        return helper.make_graph(nodes, "g", inputs, outputs)

    inner = graph([helper.make_node("HardSwish", ["x"], ["h"])], "h").SerializeToString()
    for name in [f"v{level}" for level in range(1, depth)] + ["v"]:
        other = graph([helper.make_node("Neg", ["x"], [f"{name}e"])], f"{name}e")
        branch = onnx.AttributeProto(name="then_branch", type=5).SerializeToString()
        node = helper.make_node("If", ["c"], [name], else_branch=other).SerializeToString()
        inner = field(1, node + field(5, branch + field(6, inner)))
        inner += graph([], name).SerializeToString()
    inputs = helper.make_tensor_value_info("x", 1, ["n"]), helper.make_tensor_value_info("c", 9, [])
    model = onnx.ModelProto(ir_version=8, opset_import=[helper.make_opsetid("", 17)])
    return model.SerializeToString() + field(
        7, inner + onnx.GraphProto(input=inputs).SerializeToString()
    )


@not_under_asan
@pytest.mark.parametrize(("kilobytes", "depth"), [(512, 64), (128, 30)], ids=["macOS", "musl"])
def test_deep_nesting_on_a_small_stack(kilobytes, depth, tmp_path):
    (tmp_path / "m.onnx").write_bytes(nested_ifs(depth))
    result = python("-c", ON_A_SMALL_STACK, tmp_path / "m.onnx", kilobytes)
    assert (result.returncode, result.stdout, result.stderr) == (0, "11\n", "")
