"""A prefix cache: keys and values in a tree of tokens, so that no prefix is computed twice.

Dialogues share their instructions and examples, each turn extends the last, and the replies to be
ranked start alike. Each token of the tree owns a slot in a pool of keys and values. New tokens from
any branches go through the model as one sequence, under a mask that shows each its own ancestors.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from transformers.cache_utils import Cache, DynamicCache, DynamicLayer

from rungwise.language.local.architectures import decodes_continuously

# Matrix products want many tokens at once, but each token also attends over the other branches.
_PIECE_TOKENS = {"cpu": 256}
_PIECE_TOKENS_ON_A_GPU = 1024
_GROWTH = 1.5


@dataclass(eq=False, slots=True)
class Node:
    """One token in the prefix tree."""

    token: int
    position: int
    parent: "Node | None"
    children: dict[int, "Node"] = field(default_factory=dict)
    slot: int | None = None  # None until it is read

    def lineage(self) -> Iterator["Node"]:
        """This node, then its ancestors back to the first token."""
        node = self
        while node.parent:
            yield node
            node = node.parent

    def followed_by(self, tokens: Sequence[int]) -> "Node":
        node = self
        for token in tokens:
            if token not in node.children:
                node.children[token] = Node(token, node.position + 1, node)
            node = node.children[token]
        return node


class _PoolLayer(DynamicLayer):  # type: ignore[misc]
    """One layer's keys and values, of shape (1, heads, slots, features)."""

    def __init__(self) -> None:
        super().__init__()
        self.pools: list[torch.Tensor] = []
        self.size = 0
        self.written = self.seen = torch.empty(0)  # slots, set before each pass

    def update(
        self, keys: torch.Tensor, values: torch.Tensor, *_: Any, **__: Any
    ) -> tuple[torch.Tensor, ...]:
        self.pools = [
            self._grown(pool) for pool in self.pools or (keys[:, :, :0], values[:, :, :0])
        ]
        for pool, new in zip(self.pools, (keys, values), strict=True):
            pool[:, :, self.written] = new
        return self.at(self.seen)

    def at(self, slots: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return tuple(pool.index_select(2, slots.to(pool.device)) for pool in self.pools)

    def _grown(self, pool: torch.Tensor) -> torch.Tensor:
        more = self.size - pool.shape[2]
        return torch.nn.functional.pad(pool, (0, 0, 0, more)) if more else pool


class Prefixes:
    """A tree of cached token prefixes.

    Prefixes that an open dialogue holds are kept. Others are evicted when slots run out.
    """

    def __init__(self, model: Any) -> None:
        self._model = model
        self._root = Node(-1, -1, None)
        self._layers = [_PoolLayer() for _ in DynamicCache(config=model.config).layers]
        self._held: dict[str, Sequence[Node]] = {}
        self._free: list[int] = []
        self._size = 0

    @staticmethod
    def suits(model: Any) -> bool:
        """Whether one mask and the positions alone say what each token attends to."""
        if not decodes_continuously(model) or not model.is_backend_compatible():
            return False
        return {type(layer) for layer in DynamicCache(config=model.config).layers} == {DynamicLayer}

    def hold(
        self, dialogue: str, prompt: Sequence[int], replies: Sequence[Sequence[int]] = ((),)
    ) -> list[Node]:
        """The last token of `prompt` with each reply. They replace what the dialogue held."""
        end = self._root.followed_by(prompt)
        self._held[dialogue] = ends = [end.followed_by(reply) for reply in replies]
        return ends

    def release(self, dialogue: str) -> None:
        self._held.pop(dialogue, None)

    def logits_after(self, nodes: Sequence[Node]) -> torch.Tensor:
        """(nodes, vocabulary). Reads the nodes, and those of their ancestors that are new."""
        wanted, rows = set(nodes), dict[Node, None]()
        for node in nodes:
            unread = []
            for step in node.lineage():
                if step in rows or (step.slot is not None and step not in wanted):
                    break
                unread.append(step)
            rows |= dict.fromkeys(reversed(unread))
        self._give_slots([row for row in rows if row.slot is None])
        most = _PIECE_TOKENS.get(self._model.device.type, _PIECE_TOKENS_ON_A_GPU)
        order, logits = list(rows), dict[Node, torch.Tensor]()
        for start in range(0, len(order), most):
            piece = order[start : start + most]
            kept = [index for index, row in enumerate(piece) if row in wanted]
            logits |= zip((piece[index] for index in kept), self._read(piece, kept), strict=False)
        return torch.stack([logits[node] for node in nodes])

    def cache_up_to(self, node: Node) -> list[tuple[torch.Tensor, ...]]:
        """Each layer's keys and values of the sequence that ends in `node`, which has been read."""
        slots = self._tensor([step.slot for step in node.lineage()][::-1])
        return [layer.at(slots) for layer in self._layers]

    def _read(self, rows: Sequence[Node], kept: Sequence[int]) -> torch.Tensor:
        columns, sees = _ancestry(rows)
        mask = torch.zeros(sees.shape, dtype=self._model.dtype)
        mask.masked_fill_(torch.from_numpy(~sees), torch.finfo(mask.dtype).min)
        written, seen = (self._tensor([node.slot for node in nodes]) for nodes in (rows, columns))
        for layer in self._layers:
            layer.size, layer.written, layer.seen = self._size, written, seen
        output = self._model(
            input_ids=self._tensor([[row.token for row in rows]]),
            position_ids=self._tensor([[row.position for row in rows]]),
            attention_mask=mask.to(self._model.device)[None, None],
            cache=Cache(layers=self._layers),
            use_cache=True,
            logits_to_keep=self._tensor(kept or [0]),
        )
        logits: torch.Tensor = output.logits[0]
        return logits

    def _give_slots(self, nodes: Sequence[Node]) -> None:
        if len(nodes) > len(self._free):
            taken = {node.slot for node in self._drop_what_is_not_held()} - {None}
            self._size = max(self._size, int(_GROWTH * (len(taken) + len(nodes))))
            self._free = [slot for slot in reversed(range(self._size)) if slot not in taken]
        for node in nodes:
            node.slot = self._free.pop()

    def _drop_what_is_not_held(self) -> Sequence[Node]:
        kept = _with_ancestors([end for ends in self._held.values() for end in ends])
        for node in (self._root, *kept):
            node.children = {t: child for t, child in node.children.items() if child in kept}
        return list(kept)

    def _tensor(self, values: Sequence[Any]) -> torch.Tensor:
        return torch.tensor(values, device=self._model.device)


def _with_ancestors(nodes: Sequence[Node]) -> dict[Node, int]:
    """Each node and ancestor once, numbered."""
    found: dict[Node, int] = {}
    for node in nodes:
        for step in node.lineage():
            if step in found:
                break
            found[step] = len(found)
    return found


def _ancestry(rows: Sequence[Node]) -> tuple[list[Node], np.ndarray[Any, Any]]:
    """All that `rows` attend to, and which of those each one does: (rows, columns)."""
    columns = _with_ancestors(rows)
    sees, row_of = np.zeros((len(rows), len(columns)), bool), dict[Node | None, int]()
    for index, row in enumerate(rows):
        if row.parent in row_of:
            sees[index] = sees[row_of[row.parent]]
            sees[index, columns[row]] = True
        else:
            sees[index, [columns[step] for step in row.lineage()]] = True
        row_of[row] = index
    return list(columns), sees
