"""What goes into a convolution, a pool or a Gemm."""

import numpy as np

from rewrite_cases import assert_declines, assert_fires, case, chain, table

IMAGE = "n, 4, 5, 6"
NORM = "y = BatchNormalization<epsilon = 0.01>(a, scale, shift, mean, variance)"
STATISTICS = {
    "scale": (6,),
    "shift": (6,),
    "mean": (6,),
    "variance": [0.5, 1.0, 2.0, 0.1, 3.0, 1.5],
}
KERNEL = (6, 4, 3, 3)


@table(
    conv=case(chain(IMAGE, "a = Conv(x, w)", NORM), "Conv Tanh", w=KERNEL, **STATISTICS),
    grouped_with_bias=case(
        chain(IMAGE, "a = Conv<group = 2>(x, w, b)", NORM),
        "Conv Tanh",
        w=(6, 2, 3, 3),
        b=(6,),
        **STATISTICS,
    ),
    large_weight=case(
        chain("n, 501, 5, 6", "a = Conv(x, w)", NORM),
        "Conv Tanh",
        w=np.random.default_rng(0).standard_normal((6, 501, 3, 3), "f") / 60,
        **STATISTICS,
    ),
    large_weight_scaled_twice=case(
        chain(
            "n, 501", "a = Gemm<transB = 1>(x, w)", NORM.replace("y =", "b ="), "y = Mul(b, mean)"
        ),
        "Gemm Tanh",
        w=np.random.default_rng(0).standard_normal((6, 501), "f") / 20,
        **STATISTICS,
    ),
    one_dimension=case(
        chain("n, 4, 9", "a = Conv(x, w)", NORM), "Conv Tanh", w=(6, 4, 3), **STATISTICS
    ),
    transposed=case(
        chain(IMAGE, "a = ConvTranspose(x, w, b)", NORM),
        "ConvTranspose Tanh",
        w=(4, 6, 2, 2),
        b=(6,),
        **STATISTICS,
    ),
    transposed_in_groups=case(
        chain(IMAGE, "a = ConvTranspose<group = 2>(x, w)", NORM),
        "ConvTranspose Tanh",
        w=(4, 3, 2, 2),
        **STATISTICS,
    ),
    gemm=case(
        chain("n, 4", "a = Gemm<alpha = 0.5>(x, w, b)", NORM),
        "Gemm Tanh",
        w=(4, 6),
        b=(6,),
        **STATISTICS,
    ),
    gemm_transposed=case(
        chain("n, 4", "a = Gemm<transB = 1>(x, w)", NORM), "Gemm Tanh", w=(6, 4), **STATISTICS
    ),
    shared_small_weight=case(
        chain(
            IMAGE,
            "a = Conv(x, w)",
            NORM.replace("y =", "b ="),
            "r = Relu(x) c = Conv(r, w) y = Add(b, c)",
        ),
        "Conv Relu Conv Add Tanh",
        w=KERNEL,
        **STATISTICS,
    ),
)
def test_batch_norm_is_fused(row):
    assert_fires(row, "fuse-batch-norm")


@table(
    result_used_twice=case(
        chain(IMAGE, "a = Conv(x, w)", NORM.replace("y =", "b ="), "y = Add(a, b)"),
        "Conv BatchNormalization Add Tanh",
        w=KERNEL,
        **STATISTICS,
    ),
    weight_is_an_input=case(
        chain(f"float[{IMAGE}] x, float[6, 4, 3, 3] w", "a = Conv(x, w)", NORM),
        "Conv BatchNormalization Tanh",
        **STATISTICS,
    ),
    weight_can_be_overridden=case(
        chain(f"float[{IMAGE}] x, float[6, 4, 3, 3] w", "a = Conv(x, w)", NORM),
        "Conv BatchNormalization Tanh",
        feeds={"w": np.ones(KERNEL, "f")},
        w=KERNEL,
        **STATISTICS,
    ),
    training=case(
        chain(
            IMAGE,
            "a = Conv(x, w)",
            "y, p, q = BatchNormalization<training_mode = 1>(a, scale, shift, mean, variance)",
        ),
        "Conv BatchNormalization Tanh",
        w=KERNEL,
        **STATISTICS,
    ),
    gemm_with_beta=case(
        chain("n, 4", "a = Gemm<beta = 0.5>(x, w, b)", NORM),
        "Gemm BatchNormalization Tanh",
        w=(4, 6),
        b=(6,),
        **STATISTICS,
    ),
    gemm_with_a_bias_for_each_row=case(
        chain("6, 4", "a = Gemm(x, w, b)", NORM),
        "Gemm BatchNormalization Tanh",
        w=(4, 6),
        b=(6, 1),
        **STATISTICS,
    ),
    shared_weight_too_large_to_copy=case(
        chain(
            "1, 50000",
            "a = Gemm(x, w)",
            NORM.replace("y =", "b ="),
            "r = Relu(x) c = Gemm(r, w) y = Add(b, c)",
        ),
        "Gemm BatchNormalization Relu Gemm Add Tanh",
        w=(50000, 6),
        **STATISTICS,
    ),
)
def test_batch_norm_stays(row):
    assert_declines(row, "fuse-batch-norm")


def after_conv(step, ops, constant):
    return case(chain(IMAGE, "a = Conv(x, w, b)", step), ops, w=KERNEL, b=(6,), k=constant)


@table(
    mul=after_conv("y = Mul(k, a)", "Conv Tanh", (6, 1, 1)),
    div=after_conv("y = Div(a, k)", "Conv Tanh", 3.0),
    batched_linear=case(
        chain("n, m, 40", "a = MatMul(x, w) c = Add(b, a) y = Mul(k, c)"),
        "MatMul Add Tanh",
        w=(40, 30),
        b=(30,),
        k=0.125,
    ),
    linear_without_bias=case(
        chain("n, m, 4", "a = MatMul(x, w) y = Div(a, k)"), "MatMul Tanh", w=(4, 3), k=3.0
    ),
    after_batch_norm=case(
        chain("float[n, 6, 2] x", "a = Relu(x)", NORM.replace("y =", "b ="), "y = Mul(b, k)"),
        "Relu BatchNormalization Tanh",
        k=(1, 6, 1),
        **STATISTICS,
    ),
)
def test_scale_is_fused(row):
    assert_fires(row, "fuse-scale")


@table(
    along_the_width=case(
        chain("n, 4, 5, 8", "a = Conv(x, w) y = Mul(a, k)"), "Conv Mul Tanh", w=KERNEL, k=(6,)
    ),
    of_higher_rank=after_conv("y = Mul(a, k)", "Conv Mul Tanh", (1, 1, 6, 1, 1)),
    constant_over_result=after_conv("y = Div(k, a)", "Conv Div Tanh", 3.0),
    large_weight_that_would_overflow=case(
        chain("n, 501", "t = Mul(x, tiny) a = Gemm<transB = 1>(t, w) y = Mul(a, k)"),
        "Mul Gemm Mul Tanh",
        w=np.full((6, 501), 1e30, "f"),
        tiny=1e-30,
        k=1e9,
    ),
    linear_with_a_residual=case(
        chain("n, m, 4", "a = MatMul(x, w) c = Add(a, x) y = Mul(c, k)"),
        "MatMul Add Mul Tanh",
        w=(4, 4),
        k=0.5,
    ),
    linear_with_a_shared_weight=case(
        chain("n, m, 4", "a = MatMul(x, w) c = Mul(a, k) y = MatMul(c, w)"),
        "MatMul Mul MatMul Tanh",
        w=(4, 4),
        k=0.5,
    ),
    linear_scaled_by_a_list=case(
        chain("n, m, 4", "a = MatMul(x, w) y = Mul(a, k)"), "MatMul Mul Tanh", w=(4, 3), k=(3,)
    ),
    by_zero=after_conv("y = Div(a, k)", "Conv Div Tanh", 0.0),
    more_channels_than_the_result=case(
        chain(IMAGE, "a = Conv(x, w) y = Mul(a, k)"), "Conv Mul Tanh", w=(1, 4, 3, 3), k=(6, 1, 1)
    ),
    half_precision_underflow=case(
        chain("float16[n, 4] x", "a = Gemm(x, w) y = Mul(a, k)", out="float16[]"),
        "Gemm Mul Tanh",
        w=np.full((4, 6), 1e-3, "f2"),
        k=np.float16(1e-3),
    ),
)
def test_scale_stays(row):
    assert_declines(row, "fuse-scale")


@table(
    add=after_conv("y = Add(k, a)", "Conv Tanh", (1, 6, 1, 1)),
    sub=after_conv("y = Sub(a, k)", "Conv Tanh", (6, 1, 1)),
)
def test_bias_is_fused(row):
    assert_fires(row, "fuse-bias")


@table(
    constant_minus_result=after_conv("y = Sub(k, a)", "Conv Sub Tanh", (6, 1, 1)),
    for_each_pixel=after_conv("y = Add(a, k)", "Conv Add Tanh", (6, 3, 4)),
)
def test_bias_stays(row):
    assert_declines(row, "fuse-bias")


LINEAR = "a = MatMul(x, w) y = Add(b, a)"


def test_matmul_and_add_are_a_gemm():
    assert_fires(case(chain("n, 4", LINEAR), "Gemm Tanh", w=(4, 6), b=(6,)), "fuse-matmul-add")


@table(
    batched=case(chain("n, m, 4", LINEAR), "MatMul Add Tanh", w=(4, 6), b=(6,)),
    bias_that_may_add_rows=case(chain("n, 4", LINEAR), "MatMul Add Tanh", w=(4, 6), b=(3, 6)),
    integers=case(
        chain("int32[n, 2] x", "a = MatMul(x, w) c = Add(a, b) y = Cast<to = 1>(c)"),
        "MatMul Add Cast Tanh",
        w=np.eye(2, dtype="i4"),
        b=np.array([1, 2], "i4"),
    ),
    quantized=case(
        chain("n, 2", "w = DequantizeLinear(q, s)", LINEAR),
        "DequantizeLinear MatMul Add Tanh",
        q=np.eye(2, dtype="i1"),
        s=0.5,
        b=(2,),
    ),
)
def test_matmul_and_add_stay(row):
    assert_declines(row, "fuse-matmul-add")


def projections(shape, ops, count):
    """Linear layers on one input, each split into heads."""
    steps = [
        f"m{i} = MatMul(x, w{i}) a{i} = Add(b, m{i}) r{i} = Reshape(a{i}, heads)"
        for i in range(count)
    ]
    steps.append(f"y = Sum({', '.join(f'r{i}' for i in range(count))})")
    weights = {f"w{i}": (4, 6) for i in range(count)}
    return case(chain(shape, *steps), ops, b=(6,), heads=[0, 0, 2, 3], **weights)


@table(
    shared_input=projections(
        "n, 5, 4", "Reshape Gemm Reshape Gemm Reshape Gemm Reshape Sum Tanh", 3
    ),
    between_reshapes=case(
        chain("n, 20", "r = Reshape(x, s) m = MatMul(r, w) a = Add(m, b) y = Reshape(a, t)"),
        "Reshape Gemm Reshape Tanh",
        s=[-1, 5, 4],
        t=[-1, 30],
        w=(4, 6),
        b=(6,),
    ),
)
def test_batched_layers_are_gemms_where_that_saves_nodes(row):
    assert_fires(row, "fuse-matmul-add")


@table(
    nothing_saved=projections("n, 5, 4", "MatMul Add Reshape Tanh", 1),
    two_open_sizes=projections("n, m, 4", "MatMul Add Reshape MatMul Add Reshape Sum Tanh", 2),
)
def test_other_batched_layers_stay(row):
    assert_declines(row, "fuse-matmul-add")


def test_gemm_transposes_by_itself():
    text = chain(
        "float[4, n] x, float[4, m] k",
        "a = Transpose(x) b = Transpose(k) y = Gemm<transB = 1>(a, b)",
    )
    assert_fires(case(text, "Gemm Tanh"), "absorb-transpose")


AROUND = [0, 0, 1, 0, 0, 0, 1, 2]
MAX_POOL = "y = MaxPool<kernel_shape = [3, 3], strides = [2, 2]>(a)"


def padded(steps, ops, pads=AROUND, fill=0.0, first="Neg", mode="constant"):
    text = chain(IMAGE, f'r = {first}(x) a = Pad<mode = "{mode}">(r, p, f)', steps)
    return case(text, f"{first} {ops} Tanh", p=pads, f=fill, w=KERNEL)


@table(
    conv=padded("y = Conv<pads = [1, 0, 0, 1]>(a, w)", "Conv"),
    conv_valid=padded('y = Conv<auto_pad = "VALID">(a, w)', "Conv"),
    average=padded("y = AveragePool<kernel_shape = [3, 3]>(a)", "AveragePool"),
    maximum_after_relu=padded(MAX_POOL, "MaxPool", first="Relu"),
    maximum_of_minus_infinity=padded(MAX_POOL, "MaxPool", fill=-np.inf),
    pads_as_an_attribute=case(
        chain(IMAGE, f"a = Pad<pads = {AROUND}>(x) y = Conv(a, w)"), "Conv Tanh", opset=9, w=KERNEL
    ),
)
def test_pad_is_absorbed(row):
    assert_fires(row, "absorb-pad")


@table(
    other_value=padded("y = Conv(a, w)", "Pad Conv", fill=1.0),
    reflection=padded("y = Conv(a, w)", "Pad Conv", mode="reflect"),
    crop=padded("y = Conv(a, w)", "Pad Conv", pads=[0, 0, -1, 0, 0, 0, 1, 0]),
    batch_axis=padded("y = Conv(a, w)", "Pad Conv", pads=[1, 0, 0, 0, 0, 0, 0, 0]),
    same_padding=padded('y = Conv<auto_pad = "SAME_UPPER">(a, w)', "Pad Conv"),
    maximum_of_negatives=padded(MAX_POOL, "Pad MaxPool"),
    window_inside_the_padding=padded(MAX_POOL.replace("3, 3", "2, 2"), "Pad MaxPool", first="Relu"),
    ceil_mode=padded(MAX_POOL.replace("<", "<ceil_mode = 1, "), "Pad MaxPool", first="Relu"),
    indices=padded(
        "m, i = MaxPool<kernel_shape = [3, 3]>(a) y = Cast<to = 1>(i)",
        "Pad MaxPool Cast",
        first="Relu",
    ),
    average_that_skips_its_own_padding=padded(
        "y = AveragePool<kernel_shape = [4, 4], pads = [1, 1, 1, 1]>(a)", "Pad AveragePool"
    ),
)
def test_pad_stays(row):
    assert_declines(row, "absorb-pad")


def test_padding_that_fills_a_window_stays_where_the_axis_may_be_empty():
    steps = "r = Relu(x) p = Pad(r, pads) y = MaxPool<kernel_shape = [2]>(p)"
    pads = [0, 0, 1, 0, 0, 1]
    row = case(chain("1, 1, h", steps), "Relu Pad MaxPool Tanh", sizes=[{"h": 0}], pads=pads)
    assert_declines(row, "absorb-pad")
    assert_fires(case(chain("1, 1, 4", steps), "Relu MaxPool Tanh", pads=pads), "absorb-pad")


def test_half_parameters_take_no_scale_of_float_data():
    steps = "a = BatchNormalization(x, one, one, mean, variance) y = Mul(a, k)"
    weights = {"one": np.ones(2, "f2"), "mean": (2,), "variance": [1.0, 2.0], "k": 1.0003}
    row = case(chain("n, 2", steps), "BatchNormalization Mul Tanh", **weights)
    assert_declines(row, "fuse-scale")
