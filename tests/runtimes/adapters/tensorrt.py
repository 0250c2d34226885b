"""TensorRT 8.5 to 11, with torch for the buffers on the GPU.

Nothing here touches CUDA before `load`, since the worker forks.
"""

import numpy as np
import tensorrt as trt
import torch

TYPES = {
    "FLOAT": np.float32,
    "HALF": np.float16,
    "INT8": np.int8,
    "UINT8": np.uint8,
    "INT32": np.int32,
    "INT64": np.int64,
    "BOOL": np.bool_,
}


def version():
    return trt.__version__


class Outputs(trt.IOutputAllocator):
    """TensorRT asks for each buffer once it knows the size, which may depend on the data."""

    def __init__(self):
        trt.IOutputAllocator.__init__(self)
        self.buffers, self.shapes = {}, {}

    def reallocate_output(self, tensor_name, memory, size, alignment):
        self.buffers[tensor_name] = torch.empty(max(size, 1), dtype=torch.uint8, device="cuda")
        return self.buffers[tensor_name].data_ptr()

    def notify_shape(self, tensor_name, shape):
        self.shapes[tensor_name] = tuple(shape)

    def read(self, name, dtype):
        shape = self.shapes[name]
        if 0 in shape:
            return np.zeros(shape, dtype)
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        return self.buffers[name][:size].cpu().numpy().view(dtype).reshape(shape)


def parse(builder, logger, path):
    # From 10, every network has an explicit batch, and from 11 the flag is gone.
    is_old = int(version().split(".")[0]) < 10
    flags = 1 << int(trt.NetworkDefinitionCreationFlag.EXPLICIT_BATCH) if is_old else 0
    network = builder.create_network(flags)
    parser = trt.OnnxParser(network, logger)
    if not parser.parse_from_file(path):
        raise RuntimeError("; ".join(parser.get_error(i).desc() for i in range(parser.num_errors)))
    return network, parser


def configure(builder, network, feeds):
    """Float32, and a profile that fits the feeds exactly."""
    config = builder.create_builder_config()
    config.clear_flag(trt.BuilderFlag.TF32)
    profile = builder.create_optimization_profile()
    for tensor in map(network.get_input, range(network.num_inputs)):
        if tensor.name not in feeds:
            continue
        if tensor.is_shape_tensor:
            values = [int(value) for value in feeds[tensor.name].flat]
            profile.set_shape_input(tensor.name, values, values, values)
        elif -1 in tuple(tensor.shape):
            shape = feeds[tensor.name].shape
            profile.set_shape(tensor.name, shape, shape, shape)
    config.add_optimization_profile(profile)
    return config


def infer(engine, feeds, output_names):
    context, outputs, held = engine.create_execution_context(), Outputs(), []
    dtypes = {}
    for name in map(engine.get_tensor_name, range(engine.num_io_tensors)):
        dtypes[name] = TYPES[engine.get_tensor_dtype(name).name]
        if engine.get_tensor_mode(name) == trt.TensorIOMode.OUTPUT:
            context.set_output_allocator(name, outputs)
            continue
        array = feeds[name].astype(dtypes[name])
        is_dynamic = -1 in tuple(engine.get_tensor_shape(name))
        if is_dynamic and not context.set_input_shape(name, array.shape):
            raise RuntimeError(f"the engine does not take {name} of shape {array.shape}")
        # Even an empty tensor needs an address, and one that gives a shape is read on the host.
        buffer = torch.from_numpy(np.frombuffer(bytearray(array.tobytes() or b"\0"), np.uint8))
        held.append(buffer if engine.is_shape_inference_io(name) else buffer.cuda())
        context.set_tensor_address(name, held[-1].data_ptr())
    stream = torch.cuda.Stream()
    torch.cuda.synchronize()
    if not context.execute_async_v3(stream.cuda_stream):
        raise RuntimeError("the engine does not run")
    stream.synchronize()
    return [outputs.read(name, dtypes[name]) for name in output_names]


def load(path, feeds):
    logger = trt.Logger(trt.Logger.WARNING)
    trt.init_libnvinfer_plugins(logger, "")
    builder = trt.Builder(logger)
    # The parser owns the weights, so it must outlive the build.
    network, _parser = parse(builder, logger, path)
    output_names = [network.get_output(i).name for i in range(network.num_outputs)]
    plan = builder.build_serialized_network(network, configure(builder, network, feeds))
    if plan is None:
        raise RuntimeError("the engine does not build")
    runtime = trt.Runtime(logger)
    engine = runtime.deserialize_cuda_engine(plan)
    # Likewise the logger and the runtime must outlive the engine.
    return lambda feeds, _owners=(logger, runtime): infer(engine, feeds, output_names)
