"""The networks of the GPU comparison, with seeded weights, and their export to ONNX."""

from pathlib import Path
from typing import Any, NamedTuple

import torch
import torchvision

TOKENS = 128
SGEMM_SIZE = 4096


class Network(NamedTuple):
    """`kind` is "bert", "sgemm", or any classifier of torchvision that takes 224x224 pixels."""

    kind: str
    batch: int

    @property
    def name(self) -> str:
        return f"{self.kind}_b{self.batch}"


def bert() -> Any:
    import transformers

    class Encoder(transformers.BertModel):  # type: ignore[misc]
        def forward(self, ids: Any, mask: Any) -> Any:
            return super().forward(input_ids=ids, attention_mask=mask).last_hidden_state

    return Encoder(transformers.BertConfig(), add_pooling_layer=False)


def classifier(kind: str) -> Any:
    """As they start, some give only zeros, and others have activations that vanish or explode."""
    module = torchvision.models.get_model(kind)
    for layer in module.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = None
        elif isinstance(layer, torch.nn.Linear) and not layer.weight.any():
            layer.reset_parameters()
    if any(isinstance(layer, torch.nn.BatchNorm2d) for layer in module.modules()):
        with torch.no_grad():
            module.train()(torch.randn(2, 3, 224, 224))
    return module


def build(network: Network) -> tuple[Any, tuple[Any, ...]]:
    """The module and its inputs, which are the same in every process."""
    torch.manual_seed(0)
    if network.kind == "sgemm":
        square = torch.nn.Linear(SGEMM_SIZE, SGEMM_SIZE, bias=False)
        return square.eval(), (torch.randn(SGEMM_SIZE, SGEMM_SIZE),)
    if network.kind == "bert":
        ids = torch.randint(1000, 30000, (network.batch, TOKENS))
        lengths = torch.randint(TOKENS // 2, TOKENS, (network.batch, 1))
        return bert().eval(), (ids, (torch.arange(TOKENS) < lengths).long())
    return classifier(network.kind).eval(), (torch.randn(network.batch, 3, 224, 224),)


def export(network: Network, folder: Path) -> Path:
    """Writes the model with PyTorch's default exporter, unless it is there already."""
    path = folder / f"{network.name}.onnx"
    if not path.exists():
        torch.onnx.export(*build(network), path, verbose=False)
    return path
