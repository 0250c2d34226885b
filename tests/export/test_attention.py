"""Attention, the fused transformer layers, RMSNorm and einsum."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn, randn

from complex_support import static_on_dynamo
from export_support import TORCHSCRIPT, Apply, assert_exports

needs_sdpa = pytest.mark.skipif(
    torch.__version__ < "2.5", reason="this torch lacks these options of attention"
)


@needs_sdpa
def test_scaled_dot_product_attention(exports):
    def model(q, k, v, keep):
        attend = F.scaled_dot_product_attention
        bias = torch.zeros_like(keep, dtype=q.dtype).masked_fill(~keep, float("-inf"))
        return (
            attend(q, k, v, keep),
            attend(q, k, v, bias + 0.5 * keep, scale=0.3),
            attend(q, k, v, is_causal=True),
            attend(k, q, q, is_causal=True),
            attend(q, k[:, :2], v[:, :2], keep, enable_gqa=True),
            attend(q[0].double(), k[0].double(), v[0].double(), keep),
            torch._safe_softmax(bias, 1),
            attend(q[0, 0], k[0, 0], v[0, 0]),
            attend(q[:, None], k[None], v[None]),
        )

    def inputs(queries, keys):
        keep = randn(queries, keys) > 0
        keep[1] = False
        return randn(2, 4, queries, 8), randn(2, 4, keys, 8), randn(2, 4, keys, 3), keep

    static_on_dynamo(exports, model, inputs(3, 5), inputs(7, 4))


def sequences(batch, length):
    lengths = torch.arange(batch) % 3
    return randn(batch, length, 8), torch.arange(length) >= length - lengths[:, None]


def test_multihead_attention_at_any_length_and_batch(exports):
    def model(x, padding, trainable, frozen):
        memory = x[:, 1:] * 2
        return *trainable(x, memory, memory), *frozen(x, x, x, key_padding_mask=padding)

    trainable, frozen = (nn.MultiheadAttention(8, 2, batch_first=True) for _ in range(2))
    module = Apply(model, trainable, frozen.requires_grad_(False))
    static_on_dynamo(exports, module, sequences(2, 5), sequences(3, 7))


@pytest.mark.skipif(torch.__version__ < "1.12", reason="this torch has no fused layers")
def test_fused_encoders_zero_the_padding_and_read_their_mask(exports):
    def model(x, padding, mask, packing, pre_norm):
        return packing(x, src_key_padding_mask=padding), pre_norm(x, mask)

    def inputs(batch, length, diagonal=1):
        return *sequences(batch, length), torch.ones(length, length).triu(diagonal) > 0

    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
    packing = nn.TransformerEncoder(layer, 1, nn.LayerNorm(8), enable_nested_tensor=True)
    layer = nn.TransformerEncoderLayer(8, 2, 16, 0.1, F.gelu, batch_first=True, norm_first=True)
    module = Apply(model, packing, nn.TransformerEncoder(layer, 1)).requires_grad_(False)
    others = [inputs(3, 7, diagonal=2)]
    if hasattr(packing, "mask_check"):
        x, padding, mask = inputs(3, 5)
        others.append((x, padding.flip(1), mask))
    static_on_dynamo(exports, module, inputs(2, 5), *others)


@pytest.mark.skipif(not hasattr(nn, "RMSNorm"), reason="this torch has no RMSNorm")
def test_rms_norm(path):
    def model(x, norm):
        return norm(x), F.rms_norm(x * 1e-3, (3, 8)), F.rms_norm(x.double(), (8,), eps=0.1)

    norm = nn.RMSNorm(8)
    nn.init.normal_(norm.weight)
    examples = (randn(2, 3, 8),), (randn(4, 3, 8),)
    assert_exports(Apply(model, norm), *examples, path=path, **TORCHSCRIPT)


def test_einsum_and_tensordot(exports):
    def model(x, w):
        return (
            torch.einsum("b h q d, b h k d -> b h q k", x, x),
            torch.einsum("...qd,...dK", x, w[None]),
            torch.einsum("...ij,jk,kl->il", x, w, w),
            torch.einsum("ii->i", w),
            torch.einsum("ii", w),
            torch.einsum("bhqd,bhqd->bq", x, x[:, :1, :, :1]),
            torch.einsum("ij,jk", (w * 9).long(), (w * 9).long()),
            torch.einsum(",ij->ji", w.sum(), w),
            torch.tensordot(x, w, 1),
            torch.tensordot(x, x, ([1, -1], [1, 3])),
        )

    examples = (randn(2, 2, 3, 4), randn(4, 4)), (randn(3, 2, 5, 4), randn(4, 4))
    static_on_dynamo(exports, model, *examples)
