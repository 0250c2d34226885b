import sys

# Importing the package imports its converter, which at once sends a usage event. The runtime works
# without either.
sys.modules.update(dict.fromkeys(("openvino.tools", "openvino_telemetry")))

import openvino  # noqa: E402

CORE = openvino.Core()
OPTIONS = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": "1"}
# This loads the plugin once, and not in each child.
CORE.get_versions("CPU")


def version():
    return openvino.get_version().split("-")[0]


def load(path, feeds):
    compiled = CORE.compile_model(CORE.read_model(path), "CPU", OPTIONS)

    def run(feeds):
        # It drops an input that no node reads, and may rename one that is passed on unchanged.
        taken = {name for port in compiled.inputs for name in port.get_names()}
        has_all = len(feeds) == len(compiled.inputs)
        results = compiled([array for name, array in feeds.items() if has_all or name in taken])
        return [results[port] for port in compiled.outputs]

    return run
