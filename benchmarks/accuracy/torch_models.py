"""Architectures from transformers, small and with seeded weights, exported to ONNX."""

from functools import cache
from pathlib import Path
from typing import Any

import torch
import transformers

from accuracy.cases import Array, Case, Export, Feeds, Sizes

_ATTENTION = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
_TEXT = _ATTENTION | {"vocab_size": 100, "intermediate_size": 48, "max_position_embeddings": 64}
_DECODER = _TEXT | {"num_key_value_heads": 2, "head_dim": 8}
_PYRAMID = {
    "num_encoder_blocks": 3,
    "depths": [1, 1, 1],
    "hidden_sizes": [8, 20, 28],
    "num_attention_heads": [1, 2, 2],
    "sr_ratios": [4, 2, 1],
    "patch_sizes": [7, 3, 3],
    "strides": [4, 2, 2],
    "mlp_ratios": [2, 2, 2],
}
_NO_TOKENS = dict.fromkeys(("pad_token_id", "bos_token_id", "eos_token_id"), 0)
_ARCHITECTURES: dict[str, tuple[str, dict[str, Any]]] = {
    "roberta": ("RobertaForSequenceClassification", _TEXT),
    "mpnet": ("MPNetModel", _TEXT),
    "modernbert": ("ModernBertModel", _TEXT | _NO_TOKENS | {"local_attention": 6}),
    "mistral": ("MistralForCausalLM", _DECODER | {"sliding_window": 6}),
    "bloom": ("BloomForCausalLM", {"vocab_size": 100, "hidden_size": 32, "n_head": 4}),
    "qwen3": ("Qwen3ForCausalLM", _DECODER),
    "resnet": (
        "ResNetForImageClassification",
        {"embedding_size": 8, "hidden_sizes": [8, 16, 24, 40], "depths": [1, 1, 1, 1]},
    ),
    "mobilevit": (
        "MobileViTForImageClassification",
        {"hidden_sizes": [8, 16, 24], "neck_hidden_sizes": [8, 8, 8, 16, 16, 24, 40]},
    ),
    "dinov2": ("Dinov2Model", _ATTENTION | {"image_size": 112, "patch_size": 16}),
    "pvt_v2": ("PvtV2ForImageClassification", _PYRAMID),
    "swinv2": (
        "Swinv2ForImageClassification",
        {
            "image_size": 128,
            "embed_dim": 10,
            "depths": [2, 1],
            "num_heads": [2, 2],
            "window_size": 4,
        },
    ),
    "glpn": ("GLPNForDepthEstimation", _PYRAMID | {"decoder_hidden_size": 10}),
    "wavlm": (
        "WavLMForCTC",
        _ATTENTION
        | {"intermediate_size": 48, "num_conv_pos_embeddings": 16, "num_buckets": 20}
        | {"conv_dim": [12] * 4, "conv_kernel": [10, 3, 3, 2], "conv_stride": [5, 2, 2, 2]},
    ),
}


class _Plain(torch.nn.Module):  # type: ignore[misc]
    """Tensors in and out, as the exporters need. A decoder's cache follows its ids."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, first: Any, *rest: Any) -> tuple[Any, ...]:
        if not rest and self.model.can_generate():
            rest = (torch.ones_like(first),)  # Without a mask, TorchScript cannot export Mistral.
        if not rest:
            return (self.model(first)[0],)
        if len(rest) == 1:
            return (self.model(first, attention_mask=rest[0])[0],)
        past = transformers.DynamicCache(list(zip(rest[::2], rest[1::2], strict=True)))
        logits = self.model(first, past_key_values=past, use_cache=True).logits
        return logits, *(part for layer in past.layers for part in (layer.keys, layer.values))


@cache
def _source(architecture: str) -> _Plain:
    torch.manual_seed(0)
    name, settings = _ARCHITECTURES[architecture]
    kind = getattr(transformers, name)
    model = _Plain(kind(kind.config_class(use_cache=False, **settings)))
    # The usual initial weights are so small that a wrong mask or position would hardly show.
    for weight in model.requires_grad_(False).parameters():
        if weight.ndim > 1:
            weight.normal_(0, weight[0].numel() ** -0.5)
        else:
            weight.add_(0.1 * torch.randn_like(weight))
    model.eval()
    # Batch norms take their statistics from one batch, or the signal would die out.
    if norms := [layer for layer in model.modules() if isinstance(layer, torch.nn.BatchNorm2d)]:
        for norm in norms:
            norm.train().momentum = 1.0
        model(torch.randn(4, 3, 96, 128))
        model.eval()
    return model


def outputs(origin: Export, feeds: Feeds) -> list[Array]:
    results = _source(origin.architecture)(*map(torch.from_numpy, feeds.values()))
    return [result.numpy() for result in results]


def export(case: Case, origin: Export, sizes: Sizes | None, path: Path) -> None:
    """Without sizes, all are free."""
    feeds = case.feeds(sizes or case.sizes(batch=2))
    options: dict[str, Any] = {"dynamo": origin.exporter == "dynamo", "external_data": False}
    axes = {
        spec.name: {axis: dim for axis, dim in enumerate(spec.dims) if isinstance(dim, str)}
        for spec in case.inputs
    }
    if sizes is None and options["dynamo"]:
        first, *rest = axes.values()
        options["dynamic_shapes"] = (first, tuple(rest)) if rest else (first,)
    elif sizes is None:
        options["dynamic_axes"] = axes
    arguments = tuple(map(torch.from_numpy, feeds.values()))
    source = _source(origin.architecture)
    torch.onnx.export(source, arguments, str(path), input_names=list(feeds), **options)
