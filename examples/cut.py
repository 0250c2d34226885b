"""Cut a block out of a network, after a typo and a forgotten residual branch."""

import tempfile
from pathlib import Path

import onnx

import onnxfix

NETWORK = """
<ir_version: 8, opset_import: ["" : 17]>
network (float[batch, 2, height, 8] image) => (float[batch, 2, 1, 1] scores)
<float[1] scale = {0.5}, float[1] bias = {1}> {
    [pool] stem = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(image)
    [shift] shifted = Add(stem, bias)
    [act] hidden = Relu(shifted)
    [weigh] branch = Mul(hidden, scale)
    [join] block = Add(branch, stem)
    [head] scores = GlobalAveragePool(block)
}
"""


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        model = onnxfix.load(onnx.parser.parse_model(NETWORK))
        for inputs in (["hiden"], ["hidden"]):
            try:
                model.cut(inputs, ["block"])
            except onnxfix.OptionError as error:
                print(error)

        path = Path(folder) / "block.onnx"
        model.cut(["hidden", "stem"], ["block"]).save(path)
        for value in model.inputs + model.outputs:
            print(value.name, value.dtype, value.shape)
        print("weights:", *(tensor.name for tensor in onnx.load(path).graph.initializer))


if __name__ == "__main__":
    main()
