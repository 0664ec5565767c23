"""The optimizers and the schedule of their rate."""

import math
from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn

from rungwise.training.settings import TrainingSettings


class Muon(torch.optim.Optimizer):
    """Momentum whose update is orthogonalised (Jordan et al., 2024), at AdamW's step size.

    `torch.optim.Muon` takes one matrix at a time. Stacking those of one shape halves the cost for
    small networks, where it would otherwise be a quarter of each update.
    """

    def __init__(self, matrices: list[nn.Parameter], rate: float, decay: float, dtype: torch.dtype):
        by_shape = defaultdict(list)
        for matrix in matrices:
            by_shape[matrix.shape].append(matrix)
        groups = [{"params": same} for same in by_shape.values()]
        super().__init__(groups, {"lr": rate, "weight_decay": decay})
        self.dtype = dtype

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            matrices = group["params"]
            gradients = torch.stack([matrix.grad for matrix in matrices])
            state = self.state[matrices[0]]
            if not state:
                state["momentum"] = torch.zeros_like(gradients)
            momentum = state["momentum"].lerp_(gradients, 0.05)
            updates = _orthogonalised(gradients.lerp_(momentum, 0.95), self.dtype)
            size = 0.2 * math.sqrt(max(matrices[0].shape))
            for matrix, update in zip(matrices, updates.float(), strict=True):
                matrix.mul_(1 - group["lr"] * group["weight_decay"])
                matrix.add_(update, alpha=-group["lr"] * size)


def _orthogonalised(matrices: Tensor, dtype: torch.dtype) -> Tensor:
    """Newton–Schulz steps bring the singular values near 1. Four do as well as the usual five."""
    norms = torch.linalg.vector_norm(matrices, dim=(1, 2), keepdim=True)
    x = matrices.mul_(1 / (norms + 1e-7)).to(dtype)
    is_wide = x.shape[1] <= x.shape[2]
    for _ in range(4):
        gram = x @ x.mT if is_wide else x.mT @ x
        factor = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        x = torch.baddbmm(x, *((factor, x) if is_wide else (x, factor)), beta=3.4445)
    return x


def optimizers_for(
    model: nn.Module, settings: TrainingSettings, dtype: torch.dtype
) -> list[torch.optim.Optimizer]:
    """Weights under a module called `backbone` are pretrained, and move more slowly."""
    linear = {module.weight for module in model.modules() if isinstance(module, nn.Linear)}
    pretrained, matrices, others = [], [], []
    for name, weight in model.named_parameters():
        if not weight.requires_grad:
            continue
        if "backbone" in name.split("."):
            pretrained.append(weight)
        elif settings.optimizer == "muon" and weight in linear and min(weight.shape) >= 32:
            matrices.append(weight)
        else:
            others.append(weight)
    rate, decay = settings.learning_rate, settings.weight_decay
    groups: list[dict[str, Any]] = [
        {"params": others},
        {"params": pretrained, "lr": rate * settings.backbone_rate_share},
    ]
    optimizers: list[torch.optim.Optimizer] = [
        torch.optim.AdamW(groups, rate, (0.95, 0.999), weight_decay=decay, fused=True)
    ]
    if matrices:
        optimizers.append(Muon(matrices, rate, decay, dtype))
    for optimizer in optimizers:
        for group in optimizer.param_groups:
            group["peak_lr"] = group["lr"]
    return optimizers


def rate_share(update: int, settings: TrainingSettings) -> float:
    """The share of the peak rate at an update, counted from 0."""
    warming = (update + 1) / max(settings.warmup_share * settings.updates, 1)
    done = update / settings.updates
    if settings.schedule == "cosine":
        return min(warming, (1 + math.cos(math.pi * done)) / 2)
    return min(warming, 1, (1 - done) / 0.7)
