"""Faster linear layers for a CPU in float32, where a pass has only a few dozen tokens.

torch's own layer rearranges its weights for the CPU's vector units in every call, which takes as
long as multiplying a small batch. These layers do that once, with the oneDNN operators that
`torch.compile` uses.
"""

from typing import Any

import torch
from torch import Tensor, nn

_USUAL_TOKENS = 16  # A hint for the layout of the weights. Any number of tokens works.
# The code of these models calls its layers, and never reads their weights.
_MODEL_TYPES = ("llama", "mistral", "qwen2", "qwen3", "smollm3")


class _Prepacked(nn.Module):
    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self._weight = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach(), _USUAL_TOKENS)
        self._bias = layer.bias

    def forward(self, inputs: Tensor) -> Tensor:
        linear = torch.ops.mkldnn._linear_pointwise
        output: Tensor = linear(inputs, self._weight, self._bias, "none", [], "")
        return output


def prepack_linear_layers(module: Any) -> None:
    """Any other model or device is left as it is."""
    if module.config.model_type not in _MODEL_TYPES:
        return
    x86 = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    if not (x86 and hasattr(torch.ops.mkldnn, "_reorder_linear_weight")):
        return
    for block in list(module.base_model.modules()):
        for name, layer in list(block.named_children()):
            if type(layer) is nn.Linear and _is_cpu_float32(layer.weight):
                setattr(block, name, _Prepacked(layer))


def _is_cpu_float32(weight: Tensor) -> bool:
    return weight.device.type == "cpu" and weight.dtype == torch.float32
