"""Complex operands of operators that are linear in them: the real translation serves each part."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import torch

from onnxfix.torch._symbolics._common import Unsupported
from onnxfix.torch._symbolics._table import complex_rule
from onnxfix.torch._symbolics.complex_numbers import as_complex, modulus, working_type
from onnxfix.torch._translating._builder import Builder, Value
from onnxfix.torch._translating._complex import Complex, nested, part_type, zeros_like

# By the positions of the arguments whose elements reach the result.
_LINEAR = {
    (): """empty empty_like empty_strided eye new_empty new_ones new_zeros ones ones_like zero zeros
        zeros_like""",
    (0,): """_reshape_alias _unsafe_index _unsafe_view alias atleast_1d atleast_2d atleast_3d
        broadcast_to cat chunk circular_pad clone concat concatenate contiguous cumsum detach diag
        diag_embed diagflat diagonal dsplit expand expand_as flatten flip fliplr flipud gather
        hsplit hstack index index_select lift_fresh lift_fresh_copy masked_select mean moveaxis
        movedim mT narrow numpy_T permute pixel_shuffle pixel_unshuffle ravel reflection_pad1d
        reflection_pad2d reflection_pad3d repeat repeat_interleave replication_pad1d
        replication_pad2d replication_pad3d reshape reshape_as resolve_conj resolve_neg roll rot90
        scalar_tensor select slice split split_with_sizes squeeze stack sum swapaxes swapdims t
        take take_along_dim tensor_split tile trace transpose tril triu unbind unflatten unfold
        unsafe_chunk unsafe_split unsqueeze view_as vsplit vstack embedding as_strided im2col
        col2im fft_fftshift fft_ifftshift prim::ConstantChunk prim::data prims::broadcast_in_dim
        prims::collapse_view prims::split_dim prims::squeeze prims::transpose prims::view_of
        prims::rev prims::sum prims::reshape prims::cat prims::clone""",
    (1,): "copy fill full full_like",
    (2,): "new_full",
    (0, 1): "diagonal_scatter select_scatter slice_scatter as_strided_scatter",
    (0, 2): "_index_put_impl constant_pad_nd index_put masked_fill masked_scatter",
    (0, 3): "index_add index_copy index_fill pad scatter scatter_add",
    (0, 3, 4): "diff",
    (1, 2): "where prims::where",
}
# By the positions of the factors, and that of an addend.
_PRODUCTS = {
    ((0, 1), None): "bmm dot inner kron matmul linalg_matmul mm mv outer tensordot",
    ((0, 1), 2): """_convolution conv1d conv2d conv3d conv_transpose1d conv_transpose2d
        conv_transpose3d convolution linear""",
    ((1, 2), 0): "addbmm addmm addmv baddbmm",
}


def _real_part(item: Any) -> Any:
    return item.real if isinstance(item, (Complex, complex)) else part_type(item)


def _call(g: Builder, args: Sequence[Any], kwargs: dict[str, Any], parts: dict[int, Any]) -> Any:
    """Complex operands other than ``parts`` only lend their shape or their type."""
    options = [arg for i, arg in enumerate(args) if i not in parts] + list(kwargs.values())
    if any(isinstance(option, complex) and option.imag for option in options):
        raise Unsupported("a complex factor has no translation here; multiply by it separately")
    reals = [parts[i] if i in parts else nested(_real_part, arg) for i, arg in enumerate(args)]
    return g.on_reals(*reals, **{name: _real_part(value) for name, value in kwargs.items()})


def _imaginary_part(item: Any) -> Any:
    if isinstance(item, Complex):
        return item.imag_or_zeros
    return None if item is None else complex(item).imag


def _has_imaginary_part(item: Any) -> bool:
    if isinstance(item, list):
        return any(map(_has_imaginary_part, item))
    return item.imag is not None if isinstance(item, Complex) else isinstance(item, complex)


def _linear(positions: Sequence[int], g: Builder, *args: Any, **kwargs: Any) -> Any:
    if kwargs.get("reduce") == "multiply":
        raise Unsupported("a scatter cannot multiply complex numbers; scatter, then multiply")
    dtype = working_type(g, *args, *kwargs.values())

    def promoted(item: Any) -> Any:
        return as_complex(g, item, dtype) if isinstance(item, (Value, Complex)) else item

    data = {position: nested(promoted, args[position]) for position in positions}
    real = _call(g, args, kwargs, {i: nested(_real_part, item) for i, item in data.items()})
    if g.result_dtype() is not None and g.result_dtype() == part_type(g.result_dtype()):
        return real
    if not any(map(_has_imaginary_part, data.values())):
        return nested(Complex, real)
    imag = _call(g, args, kwargs, {i: nested(_imaginary_part, item) for i, item in data.items()})
    return list(map(Complex, real, imag)) if isinstance(real, list) else Complex(real, imag)


def _expanded(factors: Sequence[Complex], term: Callable[[list[Value], int], Value]) -> Complex:
    """Multiply out. ``term`` gets a part of each factor, and the power of i that goes with them."""
    totals: dict[int, Value] = {}
    choices = [[(0, z.real)] + ([] if z.imag is None else [(1, z.imag)]) for z in factors]
    for choice in itertools.product(*choices):
        power = sum(is_imaginary for is_imaginary, _ in choice)
        value = term([part for _, part in choice], power)
        side = power % 2
        if side in totals:
            value = totals[side] + value if power % 4 < 2 else totals[side] - value
        totals[side] = value
    return Complex(totals[0], totals.get(1))


def _product(
    positions: Sequence[int], addend: int | None, g: Builder, *args: Any, **kwargs: Any
) -> Complex:
    dtype = working_type(g, *args)
    factors = [as_complex(g, args[position], dtype) for position in positions]
    bias = None if addend is None or args[addend] is None else as_complex(g, args[addend], dtype)
    pending = {} if bias is None else {0: bias.real, 1: bias.imag_or_zeros}
    if bias is not None:
        factors[0] = Complex(factors[0].real, factors[0].imag_or_zeros)

    def term(parts: list[Value], power: int) -> Value:
        given = dict(zip(positions, parts))
        if addend is not None and bias is not None:
            given[addend] = pending.pop(power) if power in pending else zeros_like(bias.real)
        result: Value = _call(g, args, kwargs, given)
        return result

    return _expanded(factors, term)


for _positions, _names in _LINEAR.items():
    complex_rule(*_names.split())(functools.partial(_linear, _positions))
for _roles, _names in _PRODUCTS.items():
    complex_rule(*_names.split())(functools.partial(_product, *_roles))


@complex_rule("view")
def view(g: Builder, z: Any, shape: Any) -> Any:
    if isinstance(shape, (torch.dtype, int)):
        raise Unsupported("view cannot change a complex type; use view_as_real or view_as_complex")
    return _linear((0,), g, z, shape)


@complex_rule("einsum")
def einsum(g: Builder, equation: str, operands: list[Any], **options: Any) -> Complex:
    dtype = working_type(g, operands)
    factors = [as_complex(g, operand, dtype) for operand in operands]
    return _expanded(factors, lambda parts, _: g.on_reals(equation, parts, **options))


@complex_rule("vdot")
def conjugate_dot(g: Builder, x: Complex, y: Complex) -> Complex:
    return _product((0, 1), None, g, x.conjugate(), y)


@complex_rule("linalg_vector_norm", "norm", "frobenius_norm")
def norm(g: Builder, z: Complex, *args: Any, **kwargs: Any) -> Any:
    return _call(g, (z, *args), kwargs, {0: modulus(g, z)})


@complex_rule("linalg_norm")
def any_norm(g: Builder, z: Complex, order: Any, dims: Any, *args: Any, **kwargs: Any) -> Any:
    axes = z.real.rank if dims is None else len(dims)
    if order in ("nuc", 2, -2) and axes != 1:
        raise Unsupported("the singular values of a complex matrix have no translation")
    return norm(g, z, order, dims, *args, **kwargs)


@complex_rule("var", "prims::var")
def variance(g: Builder, z: Complex, *args: Any, **kwargs: Any) -> Any:
    return g.on_reals(z.real, *args, **kwargs) + g.on_reals(z.imag_or_zeros, *args, **kwargs)


@complex_rule("std")
def deviation(g: Builder, z: Complex, *args: Any, **kwargs: Any) -> Value:
    parts = (g.on_reals(part, *args, **kwargs) for part in (z.real, z.imag_or_zeros))
    return modulus(g, Complex(*parts))


@complex_rule("size", "numel", "dim", "len", "sym_size", "sym_numel", "_shape_as_tensor")
def measure(g: Builder, *args: Any) -> Any:
    return _call(g, args, {}, {})


@complex_rule("randn", "randn_like")
def normal(g: Builder, *args: Any, **kwargs: Any) -> Complex:
    return Complex(*(_call(g, args, kwargs, {}) * 0.5**0.5 for _ in range(2)))


@complex_rule("mH", "adjoint")
def adjoint(g: Builder, z: Complex) -> Complex:
    *batch, rows, columns = range(z.real.rank or 2)
    return z.conjugate().map(lambda part: g.op("Transpose", part, perm=[*batch, columns, rows]))
