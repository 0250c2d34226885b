"""Time a thousand edits of a graph of 10,000 nodes, and see how far memory grows."""

import random
import resource
import time

import onnx

import onnxfix

NODES, EDITS = 10_000, 1_000


def chain() -> onnx.ModelProto:
    body = " ".join(f"v{i + 1} = Relu(v{i})" for i in range(NODES))
    head = f'<ir_version: 8, opset_import: ["" : 17]> g (float[n, 8] v0) => (float[n, 8] v{NODES})'
    return onnx.parser.parse_model(f"{head} {{ {body} }}")


def main() -> None:
    model = onnxfix.load(chain())
    graph = model.graph
    rng = random.Random(0)
    cases = {
        "insert_after": (EDITS, lambda node: graph.insert_after(node.outputs[0], "Mul", [2])),
        "replace": (EDITS, lambda node: graph.replace(node, "acme::Op")),
        "bypass": (EDITS, graph.bypass),
        "bypass and to_bytes": (50, lambda node: (graph.bypass(node), model.to_bytes())),
    }
    for label, (count, edit) in cases.items():
        nodes = rng.sample(graph.find(op="Relu"), count)
        peak, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
        for node in nodes:
            edit(node)
        seconds = time.process_time() - start
        growth = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - peak) / 1024
        print(f"{count} x {label}: {seconds:.2f} CPU seconds, peak memory +{growth:.0f} MB")


if __name__ == "__main__":
    main()
