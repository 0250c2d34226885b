"""A named case for each condition that onnx.checker tests.

A case is the model to start from, a Python statement that breaks it, and the finding: its code,
its severity (with "+" if `fix` cures it) and words of its message. In the statement, `m` is the
model, `g` its graph, `n` the nodes, `w` the first initializer and `f` the functions.
"""

MODEL = {
    "no IR version": ("plain", "m.ClearField('ir_version')", "error+", "no IR version"),
    "negative IR version": ("plain", "m.ir_version = -1", "warning+", "is -1"),
    "future IR version": ("plain", "m.ir_version = 99", "warning", "is 99"),
    "imports before IR 3": ("old", "m.ir_version = 2", "warning+", "need 3"),
    "type newer than the IR": ("listed", "m.ir_version = 9", "warning+", "'q' is int4"),
    "declared type newer than the IR": (
        "plain",
        "g.value_info.add(name='gone').type.tensor_type.elem_type = 22",
        "warning+",
        "needs IR version 10",
    ),
    "unknown element type": (
        "sparse",
        "g.sparse_initializer[0].values.data_type = 99",
        "warning",
        "type 99",
    ),
    "repeated metadata": ("plain", "repeat(m.metadata_props)", "warning+", "'author' twice"),
    "clashing metadata": ("plain", "m.metadata_props[1].key = 'author'", "warning", "different"),
    "future opset": (
        "plain",
        "m.opset_import[0].version = 99; n[0].op_type = 'A'",
        "warning",
        "99",
    ),
    "huge opset": ("contributed", "m.opset_import[1].version = 2**40", "error", "out of range"),
    "negative opset": ("contributed", "m.opset_import[1].version = -1", "error", "out of range"),
    "unnamed graph": ("plain", "g.name = ''", "warning+", "the graph has no name"),
    "unnamed subgraph": ("branching", "then.name = ''", "warning+", "'then_branch' has no name"),
    "IR 3 initializer": ("old", "del g.input[1]", "warning+", "'w' is no input"),
    "name not UTF-8": ("plain", "n[0].name = 'XX'; garble(m)", "warning", "Node.name"),
    "comment not UTF-8": ("plain", "g.doc_string = 'XX' * 99; garble(m)", "warning", "Graph.doc"),
    "metadata not UTF-8": (
        "plain",
        "w.metadata_props.add(value='XX'); garble(m)",
        "warning",
        "Entry.value",
    ),
    "domain not UTF-8": ("plain", "m.domain = 'XX' * 99; garble(m)", "warning", "Model.domain"),
}

IMPORTS = {
    "Microsoft's domain": ("contributed", "del m.opset_import[1]", "error+", "'com.microsoft'"),
    "the ML domain": ("classical", "del m.opset_import[1]", "error+", "'ai.onnx.ml'"),
    "a function's domain": ("calling", "del m.opset_import[1]", "error+", "'my'"),
    "in a function": ("calling", "del f[1].opset_import[0]", "error+", "function 'Inner'"),
    "the standard domain": ("plain", "m.opset_import[0].domain = 'my'", "error", "'ai.onnx'"),
    "no version": ("plain", "m.opset_import[0].version = 0", "error", "without a version"),
}

GRAPH = {
    "undefined input": ("plain", "n[2].input[2] = 'ghost'", "error", "reads 'ghost'"),
    "undefined output": ("plain", "g.output[0].name = 'ghost'", "error", "output 'ghost'"),
    "unnamed output": ("plain", "g.output[0].name = ''", "error", "output ''"),
    "unnamed input": ("plain", "repeat(g.input).name = ''", "error", "input 1 of the graph"),
    "unnamed initializer": ("plain", "repeat(g.initializer).name = ''", "error", "no name"),
    "defined twice": ("plain", "repeat(n)", "error", "'a' is defined twice"),
    "cycle": ("plain", "n[0].input[0] = 'y'", "error", "its own output"),
    "cycle through a subgraph": ("branching", "then.node[0].input[0] = 'y'", "error", "its own"),
    "repeated input": ("plain", "repeat(g.input)", "error+", "input 'x'"),
    "clashing inputs": ("plain", "repeat(g.input).doc_string = 'other'", "error", "input 'x'"),
    "repeated initializer": ("plain", "repeat(g.initializer)", "error+", "initializer 'w'"),
    "clashing initializers": (
        "plain",
        "repeat(g.initializer).raw_data = bytes(24)",
        "error",
        "'w'",
    ),
    "repeated sparse initializer": ("sparse", "repeat(g.sparse_initializer)", "error+", "'s'"),
    "shadowing": (
        "branching",
        "other.node[0].output[0] = other.output[0].name = 'a'",
        "error+",
        "outer graph",
    ),
    "outer value returned": ("branching", "then.output[0].name = 'a'", "error+", "returns 'a'"),
    "undefined in a function": ("calling", "f[1].node[1].input[1] = 'ghost'", "error", "'Inner'"),
    "undefined in an idle function": (
        "calling",
        "f[2].node[0].input[0] = 'ghost'",
        "warning",
        "'Idle'",
    ),
    "repeated function input": ("calling", "f[2].input.append('p')", "warning", "'p'"),
}

FUNCTION = {
    "unnamed": ("calling", "f[2].name = ''", "warning", "no name"),
    "no domain": ("calling", "f[2].ClearField('domain')", "warning+", "no domain"),
    "repeated": ("calling", "repeat(f)", "error+", "'Outer' is defined twice"),
    "clashing": ("calling", "f[2].name = 'Inner'", "error", "'Inner' is defined twice"),
    "recursive": ("calling", "f[0].node[0].op_type = 'Outer'", "error", "calls itself"),
    "unsorted": ("calling", "f[1].node.reverse()", "error", "reads 'k' before"),
    "repeated output": ("calling", "f[1].output.append('q')", "error", "'q' is listed twice"),
    "repeated attribute": ("calling", "f[0].attribute.append('slope')", "warning+", "twice"),
    "default of a listed attribute": ("calling", "default('slope', 1.0)", "warning", "twice"),
    "empty default": (
        "calling",
        "f[0].attribute_proto.add(name='t', type=4)",
        "warning",
        "no value",
    ),
    "other opset": ("calling", "f[1].opset_import[0].version = 13", "warning", "opset 13"),
    "long domain name": ("calling", "f[1].opset_import[0].domain = 'ai.onnx'", "warning+", "empty"),
    "deep calls": ("calling", "chain(101)", "warning", "100 levels"),
}

NODE = {
    "no operator": ("plain", "n[0].op_type = ''", "error", "no operator"),
    "no operands": (
        "contributed",
        "n.add(op_type='A', domain='com.microsoft')",
        "error",
        "neither",
    ),
    "long domain name": ("plain", "n[0].domain = 'ai.onnx'", "warning+", "empty name"),
    "too many inputs": ("plain", "n[0].input.append('x')", "error", "2 inputs"),
    "too many outputs": ("plain", "n[0].output.append('b')", "error", "2 outputs"),
    "empty required input": ("plain", "n[0].input[0] = ''", "error", "input 0 is required"),
    "unknown attribute": ("plain", "alpha.name = 'beta'", "error", "no attribute 'beta'"),
    "missing attribute": ("branching", "del n[1].attribute[1]", "error", "'else_branch' is req"),
    "unnamed attribute": ("plain", "alpha.name = ''", "error", "no name"),
    "untyped attribute": ("plain", "alpha.ClearField('type')", "error+", "states no type"),
    "type against field": ("plain", "alpha.type = 2", "error", "wrong type"),
    "type against schema": (
        "plain",
        "alpha.Clear(); alpha.name = 'alpha'; alpha.type = 2",
        "error",
        "wrong type",
    ),
    "two values": ("plain", "alpha.ints.append(1)", "error", "2 types"),
    "no tensor": ("plain", "n[1].attribute[0].ClearField('t')", "error", "'value'"),
    "no sparse tensor": (
        "sparse",
        "n[0].attribute[0].ClearField('sparse_tensor')",
        "error",
        "'sparse_value'",
    ),
    "repeated attribute": ("plain", "repeat(n[0].attribute)", "warning+", "'alpha' twice"),
    "clashing attributes": ("plain", "repeat(n[0].attribute).f = 2", "error", "'alpha' twice"),
    "reference with a value": (
        "branching",
        "leaky(then).ref_attr_name = 'r'",
        "warning",
        "no function",
    ),
    "undeclared reference": ("calling", "del f[0].attribute[0]", "warning", "does not declare"),
    "reference in a default": (
        "calling",
        "default('t', 1).ref_attr_name = 'slope'",
        "warning",
        "default",
    ),
    "default of another type": (
        "calling",
        "del f[0].attribute[0]; default('slope', 1)",
        "warning",
        "another type",
    ),
    "signature in a function": ("calling", "f[1].node[1].input.append('p')", "error", "3 inputs"),
    "signature in an idle function": (
        "calling",
        "f[2].node[0].input.append('p')",
        "warning",
        "2 inputs",
    ),
    "ML signature": ("classical", "n[0].attribute[0].name = 'shift'", "error", "'shift'"),
    "old signature": (
        "old",
        "m.opset_import[0].version = 5; n[1].input.append('x')",
        "error",
        "opset 5",
    ),
}

OPERATOR = {
    "unknown": ("plain", "n[0].op_type = 'Magic'", "warning", "not in opset 17"),
    "too new": ("plain", "n[0].op_type = 'Gelu'", "warning", "first appears in opset 20"),
    "withdrawn": ("plain", "n[0].op_type = 'Upsample'", "warning", "withdrawn in opset 10"),
    "unknown in ML": ("classical", "n[0].op_type = 'Magic'", "warning", "not in opset 1"),
    "too new in ML": ("classical", "n[0].op_type = 'TreeEnsemble'", "warning", "in opset 5"),
    "in an idle function": ("calling", "f[2].node[0].op_type = 'Magic'", "warning", "'Idle'"),
}

TENSOR = {
    "no type": ("plain", "w.data_type = 0", "error", "no element type"),
    "two fields": ("plain", "w.float_data.append(1)", "error", "both raw_data and float_data"),
    "raw strings": (
        "listed",
        "del w.string_data[:]; w.raw_data = b'pq'",
        "error",
        "not in raw_data",
    ),
    "empty raw data": (
        "plain",
        "reshape(g, dims=[1], int64_data=[-1], raw_data=b'')",
        "warning+",
        "beside its int64_data",
    ),
    "few strings": ("listed", "del w.string_data[1]", "error", "1 entries in string_data"),
    "no packed data": ("listed", "del g.initializer[4].int32_data[:]", "error", "'q' has 0"),
    "large, in the wrong field": (
        "plain",
        "g.initializer.add(name='b', data_type=6, dims=[300], float_data=[0] * 300)",
        "error",
        "belong in int32_data",
    ),
    "half a complex number": (
        "plain",
        "g.initializer.add(name='c', data_type=14, float_data=[0])",
        "error",
        "needs 2",
    ),
    "stray bits": (
        "plain",
        "m.ir_version = 14; g.initializer.add(name='b', data_type=27, raw_data=b'\\xff')",
        "error",
        "no element",
    ),
    "open segment": ("plain", "w.segment.begin = 0", "error", "segment"),
    "segment past the end": ("plain", "w.segment.begin = 1; w.segment.end = 7", "error", "segment"),
    "in a list": (
        "contributed",
        "n[0].attribute.add(name='l', type=9).tensors.add(data_type=1, dims=[-1])",
        "error",
        "negative",
    ),
    "in a default": (
        "calling",
        "f[0].attribute_proto.add(name='t', type=4).t.data_type = 1",
        "error",
        "default of 't'",
    ),
    "sparse, no values": ("sparse", "s.ClearField('values')", "error", "no values"),
    "sparse, short values": ("sparse", "s.values.raw_data = bytes(4)", "error", "needs 8"),
    "sparse, values of rank 2": ("sparse", "s.values.dims.append(1)", "error", "rank 1"),
    "sparse, no dimensions": ("sparse", "del s.dims[:]", "error", "no dimensions"),
    "sparse, empty": ("sparse", "g.sparse_initializer[0].dims[0] = 0", "error", "not positive"),
    "sparse, no indices": ("sparse", "s.ClearField('indices')", "error", "no indices"),
    "sparse, float indices": ("sparse", "s.indices.data_type = 11", "error", "not int64"),
    "sparse, indices' shape": ("sparse", "s.indices.dims[:] = [4]", "error", "neither"),
    "sparse, out of range": ("sparse", "listed.int64_data[1] = 6", "error", "out of range"),
    "sparse, unsorted": ("sparse", "listed.int64_data.reverse()", "error", "ascend"),
}

UNREADABLE = {
    "short raw data": ("plain", "w.raw_data = w.raw_data[:-1]", "error", "23 bytes"),
    "no data": ("plain", "w.raw_data = b''", "error", "0 bytes"),
    "data of an empty tensor": (
        "plain",
        "g.initializer.add(name='e', data_type=1, dims=[0], float_data=[1])",
        "error",
        "'e'",
    ),
    "negative dimension": ("plain", "w.dims[0] = -2", "error", "negative"),
    "no location": ("plain", "w.raw_data = b''; w.data_location = 1", "error", "'w'"),
}

TYPE_MISSING = {
    "input type": ("plain", "g.input[0].ClearField('type')", "error", "input 'x' has no type"),
    "input element type": ("plain", "x.elem_type = 0", "error", "no element type"),
    "input shape": ("plain", "x.ClearField('shape')", "warning", "input 'x' has no shape"),
    "output type": ("plain", "g.output[0].ClearField('type')", "warning+", "'y' has no type"),
    "output shape": ("plain", "y.ClearField('shape')", "warning+", "'y' has no shape"),
    "output of unknown rank": (
        "contributed",
        "n[0].op_type = 'A'; y.ClearField('shape')",
        "warning",
        "no shape",
    ),
    "a loop's condition": ("looping", "body.input[1].ClearField('type')", "warning", "'c'"),
    "item type": ("containers", "g.input[0].type.sequence_type.Clear()", "warning", "item type"),
    "key type": ("plain", "g.input.add(name='i').type.map_type.SetInParent()", "warning", "key"),
    "value type": ("plain", "g.input.add(name='i').type.map_type.key_type = 7", "warning", "value"),
    "opaque name": (
        "plain",
        "g.input.add(name='i').type.opaque_type.domain = 'd'",
        "warning",
        "opaque",
    ),
    "sparse shape": (
        "plain",
        "g.input.add(name='i').type.sparse_tensor_type.elem_type = 1",
        "warning",
        "shape",
    ),
}

DECLARATION = {
    "output type": ("plain", "y.elem_type = 7", "error+", "'y' is int64[n, 2], but it is float32"),
    "output size": ("plain", "y.shape.dim[1].dim_value = 5", "warning+", "float32[n, 5]"),
    "output rank": ("plain", "y.shape.dim.add()", "warning+", "[n, 2, ?]"),
    "output kind": (
        "plain",
        "g.output[0].type.sequence_type.elem_type.CopyFrom(g.input[0].type)",
        "error+",
        "sequence<",
    ),
    "inner type": ("plain", "g.value_info[0].type.tensor_type.elem_type = 7", "error+", "'a'"),
    "second declaration": (
        "plain",
        "repeat(g.value_info).type.tensor_type.shape.dim.add()",
        "warning+",
        "'a'",
    ),
    "in a subgraph": (
        "branching",
        "then.output[0].type.tensor_type.elem_type = 7",
        "error+",
        "'u'",
    ),
    "a loop's input": ("looping", "body.input[2].type.tensor_type.elem_type = 7", "error+", "'s'"),
    "initializer against input": (
        "old",
        "g.input[1].type.tensor_type.shape.dim[0].dim_value = 1",
        "warning",
        "'w'",
    ),
}

TYPES = {
    "inputs differ": ("plain", "w.data_type = 6", "error", "one type"),
    "item of another type": (
        "containers",
        "g.input[1].type.optional_type.elem_type.tensor_type.elem_type = 7",
        "error",
        "inserts int64",
    ),
    "ML input": ("classical", "x.elem_type = 9", "error", "does not take 'x'"),
    "branches differ": (
        "branching",
        "other.node[0].op_type = 'IsNaN'; other.output[0].ClearField('type')",
        "error",
        "one type",
    ),
}

BY_CODE = {
    "invalid-model": MODEL,
    "missing-opset": IMPORTS,
    "invalid-graph": GRAPH,
    "invalid-function": FUNCTION,
    "invalid-node": NODE,
    "unknown-operator": OPERATOR,
    "invalid-tensor": TENSOR,
    "unreadable-tensor": UNREADABLE,
    "missing-type": TYPE_MISSING,
    "wrong-declaration": DECLARATION,
    "type-conflict": TYPES,
}
