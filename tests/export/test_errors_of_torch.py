"""Each message of TorchScript in docs/errors.md comes from a case that test_cases.py exports."""

import io
import runpy
import warnings
from pathlib import Path

import pytest
import torch

from export_cases import CASES

PAGES = runpy.run_path(str(Path(__file__).parents[1] / "docs" / "pages.py"))
SOURCES = {
    "Support for this operator was added in version": "grid_sample_bilinear_zeros",
    "Exporting the operator": "rfft_magnitude",
    "instance_norm for unknown channel size": "instance_norm_after_reflection_pad",
    "convolution for kernel of unknown shape": "conv_kernel_built_from_channel_count",
    "transpose for tensor of unknown rank": "transpose_unknown_rank_after_scripted_loop",
    "input size not accessible": "adaptive_avg_pool2d_dynamic_input",
    "output size that are not factor of input size": "adaptive_avg_pool1d_not_a_factor",
    "The sizes of the padding must be constant": "circular_pad_to_multiple_of_four",
    "Failed to export a node": "layer_norm_over_dynamic_shape",
    "only support 4d input": "pixel_shuffle_video",
    "Sort, Out parameter is not supported": "sort_stable_with_ties",
    "does NOT support exporting bitwise": "bitwise_ops_on_integers",
    "Using len to get tensor shape": "len_of_dynamic_batch",
    "Converting a tensor to a Python integer": "int_of_dynamic_batch_in_window_merge",
    "Converting a tensor to a Python number": "padding_mask_from_item",
    "Converting a tensor to a Python boolean": "pad_only_when_size_is_odd",
}
pytestmark = pytest.mark.skipif(
    not torch.__version__.startswith("2.13."), reason="the page quotes torch 2.13"
)


def quoted(section):
    return [message for messages, _ in PAGES["rows_of_errors"](section) for message in messages]


def test_each_message_has_a_case():
    assert quoted("The TorchScript exporter") == list(SOURCES)


@pytest.mark.parametrize("message", SOURCES)
def test_stock_torch_says_it(message):
    case = CASES[SOURCES[message]]
    inputs = case.args()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            torch.onnx.export(
                case.build(),
                inputs,
                io.BytesIO(),
                dynamo=False,
                opset_version=case.opsets[0],
                input_names=[f"x{i}" for i in range(len(inputs))],
                dynamic_axes=case.dynamic_axes,
            )
            said = " ".join(str(warning.message) for warning in caught)
        except RuntimeError as error:
            said = str(error)
    assert message in said
