"""Seeded random shape computations, held against onnxruntime at sizes from 0 up.

Annotations may assume that input dimensions are at least 1, and are checked from there. Rewrites
may not, so each simplified model must also give the original's results at 0.
"""

import itertools
import os
import random

import numpy as np
import pytest

from graphs import assert_close, fix, parse, random_inputs, session
from shape_support import RUNTIME_ERRORS, assert_true_shapes, errors_of

SEEDS = range(int(os.environ.get("ONNXFIX_SEEDS", "100")))
FAR = 2**63 - 1


class Program:
    """A graph over `x`, whose first dimensions `n` and `m` are at hand as lists of one number."""

    def __init__(self, seed, shape="n, m"):
        self.random, self.shape = random.Random(seed), shape
        self.lines, self.weights, self.outputs = [], {}, []
        self.n, self.m = (self.add(f"Shape <start={i}, end={i + 1}>", "x") for i in range(2))

    def add(self, op, *operands):
        names = [self.name(operand) for operand in operands]
        self.lines.append(f"v{len(self.lines)} = {op} ({', '.join(names)})")
        return f"v{len(self.lines) - 1}"

    def name(self, operand):
        if isinstance(operand, str):
            return operand
        self.weights[f"c{len(self.weights)}"] = np.atleast_1d(operand)
        return f"c{len(self.weights) - 1}"

    def join(self, *parts):
        return self.add("Concat <axis=0>", *parts)

    def pick(self, *options):
        return self.random.choice(options)

    def integer(self, depth):
        if depth == 0:
            return self.pick(self.n, self.m, self.n, self.random.randint(-4, 7))
        a, b = self.integer(depth - 1), self.integer(self.random.randrange(depth))
        kind = self.random.randrange(8)
        if kind < 3:
            return self.add(self.pick("Add", "Sub", "Sub", "Mul", "Min", "Max"), a, b)
        if kind < 5:
            divisor = self.pick(2, 3, 4, 7, -2, -3, self.add("Add", self.m, 1))
            return self.add(self.pick("Div", "Mod", "Mod <fmod=1>"), a, divisor)
        if kind == 5:
            test = self.add(self.pick("Equal", "Less", "GreaterOrEqual"), a, b)
            return self.add("Where", test, self.integer(0), b)
        if kind == 6:
            return self.add(self.pick("Neg", "Abs", "Sign"), a)
        op, operand = self.pick(("Div", 3), ("Div", -4), ("Mul", 1.5), ("Mul", 0.25), ("Add", 0.5))
        real = self.add(op, self.add("Cast <to=1>", a), np.float32(operand))
        return self.add("Cast <to=7>", self.add(self.pick("Floor", "Ceil", "Identity"), real))

    def show(self, value):
        """Makes its shape an output, which is what a rewrite could get wrong."""
        self.outputs.append(self.add("Shape", value))

    def check(self, sizes=(0, 1, 2, 3, 8, 13), annotated=True, resolved=True):
        outputs = ", ".join(f"int64[?] {name}" for name in self.outputs)
        text = f"(float[{self.shape}] x) => ({outputs}) {{ {' '.join(self.lines)} }}"
        model = parse(text, 19, **self.weights)
        print(text, self.weights)
        pairs = [{"n": n, "m": m} for n, m in itertools.product(sizes, sizes) if n or m]
        try:
            original = session(model)
        except RUNTIME_ERRORS:
            return
        results = []
        for size in pairs:
            feeds = random_inputs(model, size)
            try:
                results.append((size, feeds, original.run(None, feeds)))
            except RUNTIME_ERRORS:
                continue
        positive = [size for size, _, _ in results if all(size.values())]
        if not positive:
            return
        if annotated:
            assert_true_shapes(model, positive, resolved=resolved)
        fixed = fix(model)
        assert errors_of(fixed) == []
        simplified = session(fixed.model)
        for size, feeds, expected in results:
            print(size)
            assert_close(simplified.run(None, feeds), expected)


@pytest.mark.parametrize("seed", SEEDS)
def test_arithmetic(seed):
    program = Program(seed)
    size = program.add("Add", program.integer(1 + seed % 3), 20)
    program.show(program.add("ConstantOfShape", size))
    program.check(resolved=seed % 3 == 0)


@pytest.mark.parametrize("seed", SEEDS)
def test_slices(seed):
    program = Program(seed)
    value = "x"
    for _ in range(1 + seed % 2):
        step = program.pick(1, 1, 1, 2, 3, -1, -2)
        start, end = (
            program.pick(program.integer(0), program.integer(seed % 2), 0, -FAR, FAR) for _ in "se"
        )
        value = program.add(
            "Slice", value, start, -FAR if end == FAR and step < 0 else end, 0, step
        )
        program.show(value)
    program.show(program.add("Concat <axis=0>", value, "x"))
    program.check(resolved=seed % 2 == 0)


@pytest.mark.parametrize("seed", SEEDS)
def test_reshapes(seed):
    program = Program(seed, "n, m, 6")
    value = program.add(f"Transpose <perm={program.random.sample(range(3), 3)}>", "x")
    for _ in range(2):
        factors = program.random.sample([program.n, program.m, 2, 3], 4)
        while len(factors) > 1 and program.random.random() < 0.5:
            factors.insert(0, program.add("Mul", factors.pop(), factors.pop()))
        for special in (-1, 0):
            if program.random.random() < 0.3:
                factors[program.random.randrange(len(factors))] = special
        zero = f"<allowzero={int(-1 not in factors and program.random.random() < 0.4)}>"
        value = program.add(f"Reshape {zero}", value, program.join(*factors))
        program.show(value)
    program.check(sizes=(0, 1, 2, 3, 6))


@pytest.mark.parametrize("seed", SEEDS)
def test_broadcasts_ranges_and_pads(seed):
    program = Program(seed)
    start, limit, step = (
        program.add("Squeeze", operand, 0)
        for operand in (program.integer(0), program.integer(1), program.pick(1, 1, 2, -1, -3))
    )
    line = program.add("Cast <to=1>", program.add("Range", start, limit, step))
    padded = program.add("Pad", "x", program.join(0, program.integer(0), program.integer(0), 1))
    target = program.join(program.pick(1, program.n, program.m), program.pick(1, program.m))
    wide = program.add("Expand", program.pick("x", line), target)
    both = program.add("Add", wide, program.pick("x", line, np.ones(1, np.float32)))
    for value in (line, padded, wide, both):
        program.show(value)
    count = program.add("Max", program.add("Shape <start=1>", both), 1)
    program.show(program.add("ConstantOfShape", program.add("Div", 60, count)))
    program.check()


@pytest.mark.parametrize("seed", SEEDS)
def test_windows(seed):
    program = Program(seed, "n, m, 1")
    # Runtimes disagree on a window that is larger than its input, so the image holds one.
    image = program.add("Pad", program.add("Transpose <perm=[0, 2, 1]>", "x"), [0, 0, 9, 0, 0, 0])
    op = program.pick("MaxPool", "AveragePool", "LpPool", "Conv", "ConvTranspose")
    kernel, stride = program.pick(1, 2, 3, 5), program.pick(1, 2, 3)
    dilation = program.pick(1, 1, 2)
    settings = [f"kernel_shape=[{kernel}], strides=[{stride}], dilations=[{dilation}]"]
    pads = [program.random.randrange(kernel) for _ in "be"]
    modes = [f'auto_pad="{mode}"' for mode in ("SAME_UPPER", "SAME_LOWER", "VALID")]
    settings.append(program.pick(f"pads={pads}", program.pick(*modes)))
    if "Pool" in op:
        settings.append(f"ceil_mode={program.pick(0, 1)}")
    if op == "ConvTranspose":
        settings.append(f"output_padding=[{program.random.randrange(stride)}]")
    weight = [] if "Pool" in op else [np.ones((1, 1, kernel), np.float32)]
    program.show(program.add(f"{op} <{', '.join(settings)}>", image, *weight))
    is_same = "SAME" in settings[1]
    # onnxruntime departs from the standard here, which is what annotations follow.
    is_disputed = is_same and dilation > 1 and "Pool" in op
    program.check(annotated=not is_disputed, resolved=not (is_same and op == "ConvTranspose"))


@pytest.mark.parametrize(("kernel", "stride"), [(2, 2), (3, 2), (4, 3)])
def test_rewrites_allow_for_a_window_larger_than_its_input(kernel, stride):
    program = Program(0, "n, m, 1")
    image = program.add("Transpose <perm=[0, 2, 1]>", "x")
    pooled = program.add(f"MaxPool <kernel_shape=[{kernel}], strides=[{stride}]>", image)
    by_formula = program.add("Div", program.add("Add", program.m, stride - kernel), stride)
    gap = program.add("Sub", program.add("Shape <start=2>", pooled), by_formula)
    program.show(program.add("ConstantOfShape", gap))
    program.check(annotated=False)


@pytest.mark.parametrize("scale", [2, 0.5, 1.5, 0.25, 1 / 3, 2 / 3, 0.8, 1.2, 0.7, 1.1, 0.3, 1.3])
def test_scales(scale):
    program = Program(0)
    program.show(program.add("Resize", "x", '""', np.float32([scale, 1])))
    real = program.add("Mul", program.add("Cast <to=1>", program.n), np.float32(scale))
    program.show(program.add("ConstantOfShape", program.add("Cast <to=7>", real)))
    rounds_up = float(np.float32(scale)) >= scale
    program.check(sizes=(1, 3, 5, 9, 10, 15, 30, 45, 50, 90, 100, 170, 180), resolved=rounds_up)
