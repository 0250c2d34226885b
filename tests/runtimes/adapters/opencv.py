from pathlib import Path

import cv2
import numpy as np

MODEL_GRAPH, GRAPH_OUTPUT, VALUE_NAME = 7, 12, 1
HAS_TYPES = not cv2.__version__.startswith("4.")


def version():
    return cv2.__version__


def varint(data, at):
    number = shift = 0
    while data[at] & 128:
        number, shift, at = number | (data[at] & 127) << shift, shift + 7, at + 1
    return number | data[at] << shift, at + 1


def fields(data, wanted):
    """Yield the fields with that number of a message that holds only integers and strings."""
    at = 0
    while at < len(data):
        key, at = varint(data, at)
        size, at = varint(data, at)
        if key & 7:
            if key >> 3 == wanted:
                yield data[at : at + size]
            at += size


def output_names(path):
    """Users know them. OpenCV 4 does not keep their order, and this environment has no onnx."""
    (graph,) = fields(Path(path).read_bytes(), MODEL_GRAPH)
    return [next(fields(info, VALUE_NAME)).decode() for info in fields(graph, GRAPH_OUTPUT)]


def blob(array):
    # OpenCV 4 takes float32 only. A bare array of rank 3 would be read as an image with channels.
    return cv2.Mat(array if HAS_TYPES else array.astype(np.float32), wrap_channels=False)


def load(path, feeds):
    cv2.setNumThreads(1)
    net = cv2.dnn.readNetFromONNX(path)
    if net.empty():
        net.forward(output_names(path))  # 5.1 says only here why it could not load the model

    def run(feeds):
        for name, array in feeds.items():
            net.setInput(blob(array), name)
        return net.forward(output_names(path))

    return run
