import multiprocessing
import signal
from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file
from torch import nn

from rungwise.core.compute import Compute
from rungwise.core.errors import InputError, RungwiseError, UsageError
from rungwise.training import TrainingSettings
from rungwise.training.loop import train
from rungwise.training.optimizers import Muon, optimizers_for, rate_share
from support.copying import DiesAt, both_ranks, job

CPU = Compute(device="cpu")


def same_weights(first, second):
    pairs = zip(first.model.parameters(), second.model.parameters(), strict=True)
    return all(torch.equal(*pair) for pair in pairs)


def test_a_killed_run_goes_on_from_its_checkpoint_to_the_same_weights(tmp_path):
    work = job(tmp_path / "checkpoint.safetensors", dropout=0.1)
    doomed = replace(work, next_batch=DiesAt(8, work.next_batch))
    process = multiprocessing.get_context("spawn").Process(target=train, args=(doomed, CPU))
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL

    asked = []
    resumed = train(
        replace(work, next_batch=lambda rng: asked.append(1) or work.next_batch(rng)), CPU
    )
    untouched = train(replace(work, checkpoint=None), CPU)

    assert len(asked) == 12 - 7
    assert same_weights(resumed, untouched)
    assert [p.loss for p in resumed.curve] == [p.loss for p in untouched.curve]
    assert not same_weights(untouched, train(replace(work, checkpoint=None, seed=1), CPU))


def test_two_processes_train_as_one_does_on_both_of_their_batches():
    work = job(head="regression", updates=5)
    work = replace(work, settings=work.settings.model_copy(update={"optimizer": "adamw"}))
    exact = Compute(device="cpu", precision="float32")

    two = train(work, exact.model_copy(update={"processes": 2}))
    one = train(both_ranks(work), exact)
    alone = train(work, exact)

    def distance(first, second):
        flat = [nn.utils.parameters_to_vector(run.parameters()) for run in (first, second)]
        return (flat[0] - flat[1]).abs().mean()

    assert distance(two.model, one.model) < 0.01 * distance(two.model, alone.model)


def test_a_checkpoint_of_other_settings_is_refused(tmp_path):
    file = tmp_path / "checkpoint.safetensors"
    train(job(file, updates=1), CPU)
    with pytest.raises(InputError, match="another seed, settings"):
        train(job(file, updates=2), CPU)


@pytest.mark.parametrize("damage", [lambda b: b[:100], lambda b: b[:-4000] + bytes(4000)])
def test_after_damage_to_its_checkpoint_training_starts_afresh(tmp_path, damage):
    file = tmp_path / "checkpoint.safetensors"
    train(job(file, updates=1), CPU)
    sound = {name: tensor.clone() for name, tensor in load_file(file).items()}
    file.write_bytes(damage(file.read_bytes()))
    train(job(file, updates=1), CPU)
    torch.testing.assert_close(load_file(file), sound, rtol=0, atol=0)


def test_a_loss_that_is_not_finite_stops_training_before_it_is_saved(tmp_path):
    work = job(tmp_path / "checkpoint.safetensors")
    work.next_batch.demonstrations.actions[:] = float("nan")
    with pytest.raises(RungwiseError, match="stopped being finite"):
        train(work, CPU)
    assert not work.checkpoint.exists()


def test_float16_is_refused():
    with pytest.raises(UsageError, match="bfloat16"):
        train(job(), Compute(device="cpu", precision="float16"))


def test_the_result_is_the_moving_average_of_the_weights():
    def trained(ema_decay):
        work = job(updates=1)
        return train(
            replace(work, settings=TrainingSettings(updates=1, ema_decay=ema_decay)), CPU
        ).model

    # The last layer starts at zero, and the first update's decay is a tenth.
    raw, averaged = (trained(decay).head.network.out.weight for decay in (0, 0.99))
    assert raw.abs().max() > 0
    torch.testing.assert_close(averaged, 0.9 * raw)


@pytest.mark.parametrize("shape", [(32, 64), (64, 32)])
def test_muon_steps_as_torchs_own_does(shape):
    torch.manual_seed(0)
    ours, theirs = (nn.Parameter(torch.ones(shape)) for _ in range(2))
    optimizers = [
        Muon([ours], 0.1, 0.05, torch.float32),
        torch.optim.Muon([theirs], 0.1, 0.05, ns_steps=4, adjust_lr_fn="match_rms_adamw"),
    ]
    for _ in range(3):
        ours.grad = torch.randn(shape)
        theirs.grad = ours.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    torch.testing.assert_close(ours, theirs, atol=0.005, rtol=0)


def test_a_backbone_learns_at_a_tenth_of_the_rate():
    model = nn.ModuleDict({"backbone": nn.Linear(2, 2), "head": nn.Linear(2, 2)})
    (adamw,) = optimizers_for(model, TrainingSettings(learning_rate=1), torch.float32)
    rates = {weight: group["lr"] for group in adamw.param_groups for weight in group["params"]}
    assert (rates[model.backbone.weight], rates[model.head.weight]) == (0.1, 1)


def test_the_rate_warms_up_and_falls_to_nothing():
    linear = TrainingSettings(updates=1000, warmup_share=0.1)
    assert [rate_share(n, linear) for n in (49, 200, 650, 1000)] == pytest.approx([0.5, 1, 0.5, 0])
    assert rate_share(500, linear.model_copy(update={"schedule": "cosine"})) == pytest.approx(0.5)
