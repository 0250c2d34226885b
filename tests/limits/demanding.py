"""Small files that ask for an absurd amount of work, each in another way.

A function returns a model, or its bytes where protobuf's own library would refuse to build it.
"""

import numpy as np
from onnx import TensorProto, helper

from files import field
from graphs import parse

FLOAT = TensorProto.FLOAT
MODELS = {}


def demanding(function):
    MODELS[function.__name__] = function
    return function


def write(name, folder):
    model = MODELS[name]()
    path = folder / f"{name}.onnx"
    path.write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
    return path


def chain(step, count, signature="(float[n] v0) => (float[] y)", first="", last="Identity", **more):
    """`step` makes `{b}` from `{a}`, `count` times over."""
    steps = [step.format(a=f"v{i}", b=f"v{i + 1}", i=i) for i in range(count)]
    ending = last.format(a=f"v{count}") if "(" in last else f"{last}(v{count})"
    return parse(f"{signature} {{ {first} {' '.join(steps)} y = {ending} }}", **more)


def with_graph(graph):
    return b"\x08\x08" + field(7, graph) + field(8, b"\x10\x11")


def nest(body, node, depth):
    """Wrap the graph `body` in `depth` graphs. `node(i)` gives a graph with one node, and the name
    of the attribute that takes the graph below."""
    for i in range(depth):
        graph, name = node(i)
        attribute = field(1, name.encode()) + field(6, body) + b"\xa0\x01\x05"
        owner = graph.node.pop().SerializeToString() + field(5, attribute)
        body = graph.SerializeToString() + field(1, owner)
    return body


# Nesting


def _branches(depth):
    def level(i):
        inputs = "bool c, float[n] x" if i == depth - 1 else ""
        other = f"else_branch = e () => (float[] e{i}) {{ e{i} = Neg(x) }}"
        text = f"({inputs}) => (float[] y{i}) {{ y{i} = If <{other}> (c) }}"
        return parse(text).graph, "then_branch"

    innermost = parse("() => (float[] z) { z = Relu(x) }").graph.SerializeToString()
    return with_graph(nest(innermost, level, depth))


@demanding
def branches_past_the_limit():
    return _branches(2000)


@demanding
def branches_at_the_limit():
    return _branches(63)


def _loops(depth, trips):
    def level(i):
        inputs = "float[2, 3, 4]" if i == depth - 1 else f"int64 i{i}, bool c{i}, float[]"
        outputs = "" if i == depth - 1 else f"bool c{i},"
        text = f"""({inputs} x{i}) => ({outputs} float[] y{i}) {{
            n{i} = Constant<value = int64 {{{trips}}}>()
            t{i} = Transpose<perm = [1, 2, 0]>(x{i})
            y{i} = Loop(n{i}, "", t{i}) }}"""
        return parse(text).graph, "body"

    text = "(int64 i, bool c, float[] x) => (bool c, float[] z) { z = Concat<axis = 0>(x, x) }"
    return with_graph(nest(parse(text).graph.SerializeToString(), level, depth))


@demanding
def loops_whose_shapes_never_settle():
    return _loops(60, 2)


@demanding
def loops_of_many_trips():
    return _loops(4, 1000)


@demanding
def nested_types():
    kind = field(1, b"\x08\x01")
    for _ in range(5000):
        kind = field(4, field(1, kind))
    return with_graph(field(11, field(1, b"x") + field(2, kind)))


@demanding
def optionals_of_optionals():
    return chain("{b} = Optional({a})", 50_000)


def _calls(depth, body, last="b = Relu(a)"):
    header = '<domain: "f", opset_import: ["" : 17, "f" : 1]>'
    bodies = [body.format(f=f"f.F{i + 1}") for i in range(depth)] + [last]
    functions = [f"{header} F{i} (a) => (b) {{ {text} }}" for i, text in enumerate(bodies)]
    main = "(float[n] x) => (float[n] y) { y = f.F0(x) }"
    return parse("\n".join([main, *functions]), domains=["f"])


@demanding
def calls_that_double():
    return _calls(30, "t = {f}(a) b = {f}(t)")


@demanding
def calls_of_a_wide_node():
    return _calls(30, "t = {f}(a) b = {f}(t)", f"b = Sum({', '.join(['a'] * 20_000)})")


@demanding
def calls_of_a_long_list():
    numbers = ", ".join(["1"] * 100_000)
    return _calls(30, "t = {f}(a) b = {f}(t)", f"b = Constant<value_ints = [{numbers}]>()")


@demanding
def calls_with_a_long_name():
    name = "t" * 200_000
    return _calls(16, "t = {f}(a) b = {f}(t)", f"[{name}] {name} = Sign(a) b = Relu({name})")


@demanding
def recursive_calls():
    return _calls(0, "", "t = f.F0(a) b = f.F0(t)")


@demanding
def a_long_line_of_calls():
    return _calls(10_000, "b = {f}(a)")


# Rank and sizes


@demanding
def an_input_of_great_rank():
    return chain(
        "{b} = Relu({a})", 5000, f"(float[{', '.join(['1'] * 100_000)}] v0) => (float[] y)"
    )


@demanding
def ranks_that_double():
    return chain("{b} = Gather({a}, {a})", 100, "(int64[1, 1] v0) => (int64[] y)")


@demanding
def a_reshape_to_great_rank():
    return parse("(float[1] x) => (float[] y) { y = Reshape(x, s) }", s=[1] * 1_000_000)


@demanding
def sizes_that_overflow():
    return chain("{b} = Concat<axis = 0>({a}, {a})", 200, "(float[3] v0) => (float[] y)")


@demanding
def sequences_that_double():
    step = "t{i} = ConcatFromSequence<axis = 0>({a}) u{i} = Concat<axis = 0>(t{i}, t{i}) "
    step += "{b} = SplitToSequence(u{i})"
    return chain(step, 100, "(float[3] x) => (seq(float[]) y)", "v0 = SplitToSequence(x)")


@demanding
def a_long_sequence():
    signature = "(float[3] x) => (seq(float[]) y)"
    return chain("{b} = SequenceInsert({a}, x)", 30_000, signature, "v0 = SequenceConstruct(x)")


# Expressions


def _sizes(step, count):
    signature = "(float[a] x, float[b] p, float[c] q) => (float[] y)"
    first = "v0 = Shape(x) s = Shape(p) r = Shape(q)"
    return chain(step, count, signature, first, "ConstantOfShape", two=[2], three=[3])


@demanding
def polynomials_that_square():
    return _sizes("t{i} = Add({a}, s) u{i} = Add({a}, r) {b} = Mul(t{i}, u{i})", 1000)


@demanding
def nested_divisions():
    return _sizes("t{i} = Mul({a}, three) u{i} = Add(t{i}, s) {b} = Div(u{i}, two)", 3000)


@demanding
def nested_extremes():
    step = "t{i} = Add({a}, s) u{i} = Mul({a}, r) m{i} = Min(t{i}, u{i}) {b} = Max(m{i}, {a})"
    return _sizes(step, 1000)


@demanding
def a_long_name_of_a_dimension():
    return chain("{b} = Sin({a})", 20_000, f"(float[{'n' * 500_000}] v0) => (float[] y)")


@demanding
def a_declared_expression():
    model = parse("(float[n] x) => (float[m] y) { y = Relu(x) }")
    model.graph.output[0].type.tensor_type.shape.dim[0].dim_param = "(" * 500_000 + "n"
    return model


# Folding


def _constant(nodes, **weights):
    return parse(f"() => (float[] y) {{ {nodes} y = ReduceMax(big) }}", **weights)


@demanding
def a_huge_filling():
    return _constant("big = ConstantOfShape(s)", s=[10**6, 10**6])


@demanding
def a_huge_range():
    return _constant("big = Range(a, b, a)", a=1.0, b=1e15)


@demanding
def a_huge_emptiness():
    return _constant("e = ConstantOfShape(s) t = Transpose(e) big = MatMul(t, e)", s=[2**40, 0])


@demanding
def many_products():
    matrix = np.eye(600, dtype=np.float32)
    return chain("{b} = MatMul({a}, w)", 3000, "() => (float[] y)", v0=matrix + 1, w=matrix)


@demanding
def many_sines():
    return chain("{b} = Sin({a})", 30_000, "() => (float[] y)", v0=(500_000,))


@demanding
def many_reductions():
    step = "t{i} = Add(w, {a}) {b} = ReduceMean(t{i})"
    return chain(step, 20_000, "() => (float[] y)", v0=[1.0], w=(500_000,))


@demanding
def many_scalings_of_a_weight():
    signature, first = "(float[n, 700] x) => (float[] y)", "v0 = MatMul(x, w)"
    return chain("{b} = Mul({a}, k)", 20_000, signature, first, w=(700, 700), k=[1.0001] * 700)


@demanding
def many_fusions_with_a_weight():
    signature, first = "(float[n, 700, 8, 8] x) => (float[] y)", "v0 = Conv(x, w)"
    step = "{b} = BatchNormalization({a}, k, k, k, k)"
    return chain(step, 20_000, signature, first, w=(700, 700, 1, 1), k=[1.0001] * 700)


@demanding
def many_readers_of_a_weight():
    signature = "(float[500000] v0) => (float[] y)"
    ones = np.ones(500_000, np.float32)
    ones[-1] = 2
    return chain("t{i} = Mul({a}, w) {b} = Sin(t{i})", 20_000, signature, w=ones)


@demanding
def a_sparse_giant():
    model = parse("(float[1] x) => (float[] y) { y = Add(x, w) }")
    values = helper.make_tensor("w", FLOAT, [1], [1])
    indices = helper.make_tensor("", TensorProto.INT64, [1], [5])
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [2**40]))
    return model


# What a conversion or a target would write out


@demanding
def a_long_recurrence():
    text = "(float[1000000000, 1, 2] x) => (float[] y) { y = GRU<hidden_size = 2>(x, w, r) }"
    return parse(text, w=(1, 6, 2), r=(1, 6, 2))


@demanding
def a_wide_window():
    pool = "AveragePool<kernel_shape = [100000, 100000], dilations = [2, 2]>"
    return parse(f"(float[1, 1, 900000, 900000] x) => (float[] y) {{ y = {pool}(x) }}", 19)


@demanding
def a_long_transform():
    return parse("(float[1, 1000003, 2] x) => (float[] y) { y = DFT(x) }")


@demanding
def many_large_triangles():
    return chain("{b} = Trilu({a})", 3000, "(float[2000, 2000] v0) => (float[] y)")


@demanding
def many_transforms():
    return chain("{b} = DFT({a})", 3000, "(float[1, 1021, 2] v0) => (float[] y)")


@demanding
def many_long_recurrences():
    step = "t{i} = GRU<hidden_size = 2, clip = 1.0>({a}, w, r) {b} = Squeeze(t{i}, one)"
    signature = "(float[500, 1, 2] v0) => (float[] y)"
    return chain(step, 1000, signature, w=(1, 6, 2), r=(1, 6, 2), one=[1])


@demanding
def many_long_loops():
    body = "body = b (int64 i, bool c, float[2] s) => (bool c, float[2] z) {{ z = Sin(s) }}"
    signature = "(float[2] v0) => (float[] y)"
    return chain(f'{{b}} = Loop<{body}>(n, "", {{a}})', 1000, signature, n=5000)


# Breadth, where an algorithm could be quadratic

MANY = 60_000


def _names(stem):
    return ", ".join(f"{stem}{i}" for i in range(MANY))


@demanding
def a_node_of_many_inputs():
    nodes = " ".join(f"t{i} = Identity(x)" for i in range(MANY))
    return parse(f"(float[n] x) => (float[] y) {{ {nodes} y = Concat<axis = 0>({_names('t')}) }}")


@demanding
def a_node_of_many_outputs():
    names = _names("t")
    return parse(f"(float[{MANY}] x) => (float[] y) {{ {names} = Split(x) y = Sum({names}) }}")


@demanding
def many_inputs_and_outputs():
    nodes = " ".join(f"y{i} = Identity(x{i})" for i in range(MANY))
    inputs = ", ".join(f"float[n{i}] x{i}" for i in range(MANY))
    return parse(f"({inputs}) => ({_names('float[] y')}) {{ {nodes} }}")


@demanding
def many_reshapes_with_the_same_users():
    reshapes = " ".join(f"r{i} = Reshape(x, shape)" for i in range(MANY))
    users = " ".join(f"u{i} = Mul(sum, r{i})" for i in range(MANY))
    nodes = f"{reshapes} sum = Sum({_names('r')}) {users} y = Sum({_names('u')})"
    return parse(f"(float[n, 4] x) => (float[1, ?] y) {{ {nodes} }}", shape=[1, -1])


@demanding
def many_attributes():
    attributes = ", ".join(f"a{i} = 1" for i in range(MANY))
    return parse(f"(float[n] x) => (float[] y) {{ y = c.Op<{attributes}>(x) }}", domains=["c"])


@demanding
def many_domains():
    return chain("{b} = d{i}.Op({a})", MANY, domains=[f"d{i}" for i in range(MANY)])


@demanding
def many_nodes_of_one_name():
    return chain("[same] {b} = Sign({a})", MANY)


@demanding
def many_nodes_in_reverse():
    model = chain("{b} = Sin({a})", MANY)
    model.graph.node.reverse()
    return model


@demanding
def many_empty_nodes():
    return with_graph(b"\x0a\x00" * 20_000_000)
