"""RLHF by PPO, with a value for each reward (Moskovitz et al., arXiv 2310.04373).

The rewards are r₀ = −log(π / π₀) at each token, then overlap and intent at a reply's last. The
methods differ only in their `Objective`, which mixes the three advantages into one.
"""

from collections import defaultdict
from collections.abc import Mapping
from copy import deepcopy

import torch
from torch import Tensor, nn

from rungwise.rl.networks import log_probs_and_entropies
from rungwise.rl.ppo import PPO, ActionEvaluation, RolloutBatch, generalized_advantages
from rungwise.studies.constrained_rlhf.objectives import Objective
from rungwise.studies.constrained_rlhf.settings import REWARDS
from rungwise.studies.constrained_rlhf.task import DialogueTask
from rungwise.studies.constrained_rlhf.tuning_results import Curves


class Learner:
    def __init__(
        self, task: DialogueTask, seed: int, updates: int, *, shuffle_intents: bool = False
    ) -> None:
        """`shuffle_intents` asks each reply for another dialogue's intent."""
        torch.manual_seed(seed)
        self.task, self.settings, self.seed = task, task.settings, seed
        self.shuffle_intents = shuffle_intents
        self.policy = deepcopy(task.pretrained)
        self.critic = nn.Linear(self.policy.width, 1 + len(REWARDS), device=self.policy.device)
        for weights in self.critic.parameters():
            nn.init.zeros_(weights)
        self.ppo = PPO([*self.policy.parameters(), *self.critic.parameters()], self.settings.ppo)
        self.updates, self.total_updates, count = 0, updates, self.settings.checkpoints
        self._checkpoints = {round(updates * (k / count) ** 2) for k in range(1, count + 1)}
        self.curves: Curves = defaultdict(list)
        self.peak_weights: dict[str, Tensor] = {}  # of the best checkpoint on validation dialogues
        self._checkpoint()

    def train(self, objective: Objective) -> None:
        while self.updates < self.total_updates:
            self.update(objective)

    def update(self, objective: Objective) -> Tensor:
        """One round of generating replies and learning from them. Returns each mean reward."""
        with torch.no_grad():
            inputs, raw_rewards = self._generate_replies()
            mask = self.policy.token_mask(inputs["replies"])
            current = self._evaluate_actions(inputs)
            logits, _ = self.task.pretrained(inputs["prompts"], inputs["replies"])
            kl = (current.log_probs - log_probs_and_entropies(logits, inputs["replies"])[0]) * mask

            is_last = mask.cumsum(dim=1) == mask.sum(dim=1, keepdim=True)
            shaped = objective.shape_rewards(raw_rewards)[:, None] * (is_last & mask)[..., None]
            rewards = torch.cat([-kl[..., None], shaped], dim=-1)  # (replies, tokens, 3)
            values = nn.functional.pad(current.values, (0, 0, 0, 1))
            by_time = generalized_advantages(
                rewards.transpose(0, 1),
                values.transpose(0, 1),
                is_last.T[..., None],
                self.settings.ppo,
            )
            advantages, returns = (rows.transpose(0, 1) for rows in by_time)
            mixed = objective.mix(advantages, mask)

        batch = RolloutBatch(inputs, current.log_probs, mixed, returns, mask)
        self.ppo.update(batch, self._evaluate_actions, self.updates / self.total_updates)
        means, mean_kl = raw_rewards.mean(dim=0).cpu(), float(kl[mask].mean())
        objective.adapt(means, mean_kl)

        self.updates += 1
        if self.updates in self._checkpoints:
            self._checkpoint()
            self._log(
                {"kl": mean_kl, "correlation": _correlation(raw_rewards), **objective.logged()}
            )
        return means

    def validate(self) -> dict[str, float]:
        replies = self.task.replies(self.policy, "validation", self.seed)
        return self.task.measure(replies, "validation")

    def _generate_replies(self) -> tuple[dict[str, Tensor], Tensor]:
        settings, training = self.settings, self.task.splits["train"]
        rows = torch.randint(len(training), (settings.replies,))
        prompts, dialogues = self.task.prompts["train"][rows], [training[i] for i in rows.tolist()]
        if self.shuffle_intents:
            others = [*dialogues[1:], dialogues[0]]
            dialogues = [
                a._replace(intent=b.intent) for a, b in zip(dialogues, others, strict=True)
            ]
        replies = self.policy.generate(prompts, settings.max_tokens, settings.top_k)
        raw_rewards = self.task.rewards(self.policy.texts(replies), dialogues)
        inputs = {"prompts": prompts, "replies": replies}
        return inputs, torch.tensor(raw_rewards, dtype=torch.float32, device=replies.device)

    def _evaluate_actions(self, inputs: Mapping[str, Tensor]) -> ActionEvaluation:
        logits, features = self.policy(inputs["prompts"], inputs["replies"])
        # Detached, so that nothing but the objective changes how the model writes.
        values = self.critic(nn.functional.layer_norm(features.detach(), features.shape[-1:]))
        return ActionEvaluation(*log_probs_and_entropies(logits, inputs["replies"]), values)

    def _checkpoint(self) -> None:
        measured = self.validate()
        if all(measured["score"] > score for _, score in self.curves["score"]):
            weights = self.policy.state_dict().items()
            self.peak_weights = {name: value.to("cpu", copy=True) for name, value in weights}
        self._log(measured)

    def _log(self, quantities: Mapping[str, float]) -> None:
        for name, value in quantities.items():
            self.curves[name].append((self.updates, value))


def _correlation(raw_rewards: Tensor) -> float:
    """The two rewards' correlation over replies, or 0 if one of them is constant."""
    return float(raw_rewards.T.corrcoef()[0, 1].nan_to_num())
