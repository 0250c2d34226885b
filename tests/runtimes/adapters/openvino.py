from onnxfix._comparing._run_openvino import import_openvino, infer

openvino = import_openvino()
CORE = openvino.Core()
OPTIONS = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": "1"}
# This loads the plugin once, and not in each child.
CORE.get_versions("CPU")


def version():
    return openvino.get_version().split("-")[0]


def load(path, feeds):
    compiled = CORE.compile_model(CORE.read_model(path), "CPU", OPTIONS)
    return lambda feeds: infer(compiled, feeds)
