"""Other ways to write the pools and grids for which torch.export would fix a dynamic size."""

from __future__ import annotations

import contextlib
import functools
import operator
from typing import Any

import torch
import torch.nn.functional as F

from onnxfix.torch._capturing._window_arguments import as_list, standing_in

_POOL_PARAMETERS = ("input", "kernel_size", "stride", "padding")


def _is_symbolic(sizes: Any) -> bool:
    return any(isinstance(size, torch.SymInt) for size in sizes)


def _covers_everything(count: int, given: dict[str, Any]) -> bool:
    from torch.fx.experimental.symbolic_shapes import statically_known_true

    kernels = as_list(given["kernel_size"], count)
    pairs = [*zip(kernels, given["input"].shape[-count:])]
    pairs += [(padding, 0) for padding in as_list(given.get("padding", 0), count)]
    return _is_symbolic(kernels) and all(statically_known_true(a == b) for a, b in pairs)


def _avg_pool(stock: Any, count: int, *args: Any, **kwargs: Any) -> Any:
    names = (*_POOL_PARAMETERS, "ceil_mode", "count_include_pad", "divisor_override")
    given = {**dict(zip(names, args)), **kwargs}
    if given.get("divisor_override") is None and _covers_everything(count, given):
        return getattr(F, f"adaptive_avg_pool{count}d")(given["input"], 1)
    return stock(*args, **kwargs)


def _max_pool(stock: Any, count: int, *args: Any, **kwargs: Any) -> Any:
    given = {**dict(zip(_POOL_PARAMETERS, args)), **kwargs}
    if _covers_everything(count, given):
        return getattr(F, f"adaptive_max_pool{count}d")(given["input"], 1)
    if count == 1 and _is_symbolic(given["input"].shape):
        return torch.max_pool1d_with_indices(*args, **kwargs)[0]
    return stock(*args, **kwargs)


def _affine_grid(stock: Any, theta: torch.Tensor, size: Any, align_corners: bool) -> Any:
    lengths = list(size[2:])
    if not _is_symbolic(lengths):
        return stock(theta, size, align_corners)
    theta = theta[(slice(None), *[None] * len(lengths))]
    grid = theta[..., -1]
    for column, length in enumerate(reversed(lengths)):
        doubled = 2 * torch.arange(length, device=theta.device) - (length - 1)
        span = torch.sym_max(length - 1, 1) if align_corners else length
        centers = (doubled / span).to(theta.dtype)
        grid = grid + theta[..., column] * centers[(..., *[None] * (column + 1))]
    return grid


def _triangle_indices(stock: Any, keep: Any, *args: Any, **kwargs: Any) -> Any:
    given = {"offset": 0, **dict(zip(("row", "col", "offset"), args)), **kwargs}
    if not _is_symbolic(given.values()):
        return stock(*args, **kwargs)
    rows, columns = (torch.arange(given[n], device=given.get("device")) for n in ("row", "col"))
    indices = keep(columns - rows[:, None], given["offset"]).nonzero().t()
    return indices.to(given.get("dtype") or torch.int64)


def kept_symbolic() -> contextlib.AbstractContextManager[None]:
    from torch._dynamo import trace_rules

    # One more table of torch's functions that is filled on first use.
    getattr(trace_rules, "get_torch_obj_rule_map", dict)()
    rows: list[tuple[Any, ...]] = [
        (torch, "affine_grid_generator", _affine_grid),
        (torch, "triu_indices", _triangle_indices, operator.ge),
        (torch, "tril_indices", _triangle_indices, operator.le),
    ]
    for count in (1, 2, 3):
        rows.append((F, f"avg_pool{count}d", _avg_pool, count))
        rows.append((torch, f"max_pool{count}d", _max_pool, count))
    return standing_in(
        (module, name, functools.partial(function, getattr(module, name), *leading))
        for module, name, function, *leading in rows
    )
