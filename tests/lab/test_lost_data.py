"""We delete only what we wrote, a lesser result displaces no fuller one, and no keys collide."""

import json
import shutil

import pytest

from rungwise.core.errors import UsageError
from rungwise.core.model import Model
from rungwise.core.results import current_results, result_history, stored_request
from rungwise.core.store import Store
from rungwise.core.store.journal import Journal
from rungwise.core.utils.files import marked
from rungwise.lab.garbage import collect_garbage
from rungwise.lab.lab import Lab
from rungwise.lab.publishing import publish_report
from rungwise.lab.requests import Selection, requests_for
from support.labs import adds_correctly, evaluate_all
from support.servers import OpenAIServer, Raw

LIKE_OURS = "0123456789abcdef01234567"


@pytest.fixture
def server():
    with OpenAIServer(adds_correctly) as server:
        yield server


def served(server, label="m", **settings):
    settings = {"url": server.url, "revision": "A", "retries": 0, **settings}
    return Model(label=label, spec="openai:m", settings=settings)


def run(lab, model, **selection):
    (result,) = evaluate_all(lab, models=[model], **selection)
    return result


def current(lab):
    return [result.id for result in current_results(lab.store)]


def write(file, text="mine"):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    return file


def test_gc_removes_no_file_that_rungwise_did_not_write(bench, server):
    lab = bench.declare(store="shared")
    old = run(lab, served(server))
    (journal,) = (lab.store.root / "journals").iterdir()
    server.respond = lambda call: "0"
    run(lab, served(server, revision="B"))
    in_store = [
        *("artifacts/run-17/model.pt", "artifacts/notes.txt", "artifacts/run-17/best/model.pt"),
        *(f"artifacts/{LIKE_OURS}/01234567/model.pt", "artifacts/x/y/manifest.json"),
        *("journals/nature/paper.pdf", f"journals/{journal.name}/notes.log"),
        *("results/2024/plots/a.json", f"results/sums/{old.request.key}/notes.json"),
        *("locks/in-use/door.lock", f"artifacts/{old.artifacts['trials']}/notes.txt"),
    ]
    in_home = ["drafts/paper.tex", "work/thesis/a.tex", f"work/{LIKE_OURS}/a", "copies/a/b/c.pt"]
    in_home += ["derived/table.json", f"derived/{LIKE_OURS}.json"]
    mine = [write(lab.store.root / name) for name in in_store]
    mine += [write(lab.home / name) for name in in_home]
    copied = shutil.copytree(old.artifact("scores").folder, lab.store.root / "artifacts/my/backup")
    killed = [
        marked(lab.home / "work" / ("f" * 24)),
        marked(lab.store.root / "artifacts" / ("f" * 24) / "ffffffff"),
    ]
    assert not bench.rungwise("gc", "--keep-last", "1", "--unfinished").status
    assert [file.read_text() for file in mine] == ["mine"] * len(mine)
    assert (copied / "scores.json").exists()
    assert not any(folder.exists() for folder in killed)
    assert not Journal(journal).segments()
    assert not (lab.store.root / "artifacts" / old.artifacts["scores"]).parent.exists()


def test_gc_keeps_the_responses_behind_a_damaged_manifest(bench, server):
    lab = bench.declare()
    write(run(lab, served(server)).artifact("responses").folder / "manifest.json", "{")
    collect_garbage(lab.store, unfinished=True)
    assert (run(lab, served(server)).headline.score, len(server.calls)) == (1, 40)


@pytest.mark.parametrize("name", ["format.json", "state/regressions.json"])
def test_a_store_replaces_no_file_of_the_users(tmp_path, name):
    mine = write(tmp_path / "shared" / name, '{"columns": 3}')
    with pytest.raises(UsageError, match="was not written by Rungwise"):
        Store(tmp_path / "home", str(tmp_path / "shared")).write_state("regressions", {"a": 1})
    assert mine.read_text() == '{"columns": 3}'


def test_a_dated_file_of_the_users_does_not_make_a_folder_a_store(tmp_path):
    write(tmp_path / "shared" / "requests" / "2026" / "my_first_batch_202601.json", "{}")
    mine = write(tmp_path / "shared" / "format.json", '{"columns": 3}')
    with pytest.raises(UsageError, match="was not written by Rungwise"):
        Store(tmp_path / "home", str(tmp_path / "shared")).write_state("a", 1)
    assert mine.read_text() == '{"columns": 3}'


def test_keep_last_leaves_the_responses_of_an_interrupted_run(bench, server):
    lab = bench.declare()
    run(lab, served(server), limit=4)
    run(lab, served(server, revision="B"), limit=4)
    run(lab, served(server, "large"))
    shutil.rmtree(next((lab.store.root / "results/sums").glob("*large*")))  # as if it had stopped
    collect_garbage(lab.store, keep_last=1)
    server.calls.clear()
    run(lab, served(server, "large"), limit=39)
    assert not server.calls


def test_a_quick_look_does_not_displace_the_full_result(bench, server):
    lab = bench.declare()
    full = run(lab, served(server))
    look = run(lab, served(server, concurrency=2), limit=5)
    assert (len(look.trials), current(lab)) == (5, [full.id])
    assert run(lab, served(server), limit=5).id == look.id
    assert stored_request(lab.store, "sums", full.request.key).limit is None
    assert run(lab, served(server)).id == full.id
    collect_garbage(lab.store, keep_last=1, unfinished=True)
    assert current(lab) == [full.id]
    assert len(current_results(lab.store)[0].trials) == 40
    assert len(server.calls) == 40


def test_the_command_says_which_result_stays(bench):
    lab = bench.declare()
    for limit in (None, 5):
        run(lab, lab.model("expert"), limit=limit)
    publish_report(lab)  # so that the command has nothing to start Dagster for
    ran = bench.rungwise("run", "--model", "expert", "--limit", "5")
    assert "scored more trials (40), and stays the current one" in ran.out


def test_a_larger_look_replaces_a_smaller_one(bench):
    lab = bench.declare()
    larger = [run(lab, lab.model("expert"), limit=limit) for limit in (4, 12, 8)][1]
    assert current(lab) == [larger.id]


def test_a_look_at_other_weights_is_current_and_gc_keeps_the_full_result(bench, server):
    lab = bench.declare()
    full = run(lab, served(server))
    look = run(lab, served(server, revision="B"), limit=5)
    assert current(lab) == [look.id]
    collect_garbage(lab.store, keep_last=1)
    assert [result.id for result in result_history(lab.store, full.request)] == [full.id, look.id]


def test_a_refresh_with_errors_waits_until_it_is_whole(bench, server):
    lab = bench.declare()
    sound = run(lab, served(server))
    server.respond = lambda call: Raw(500, {}) if call.number == 79 else "0"
    assert run(lab, served(server), fresh=True).has_errors
    assert current(lab) == [sound.id]
    whole = run(lab, served(server))
    assert (whole.headline.score, current(lab)) == (0, [whole.id])


def test_fewer_episodes_do_not_displace_more(bench):
    lab = Lab.load()
    more, _ = (
        run(lab, lab.model("random"), benchmarks=["gym"], assignments={"episodes": n, "videos": 0})
        for n in (3, 1)
    )
    assert current(lab) == [more.id]


def test_discarded_responses_come_back_under_no_label(bench, server):
    lab = bench.declare()
    for label in ("a", "earlier"):
        assert run(lab, served(server, label)).headline.score == 1
    server.respond = lambda call: "0"
    run(lab, served(server, "a"), fresh=True)
    run(lab, Model(label="a", spec="expert"))  # the label that was refreshed moves on
    for model in (served(server, "new"), served(server, "earlier", concurrency=2)):
        assert run(lab, model).headline.score == 0
    assert len(server.calls) == 80


def test_a_refresh_makes_no_other_experiment_pay_again(bench, server):
    lab = bench.declare()
    others = [(served(server, "warm", temperature=0.7), "cpu"), (served(server), "paper")]
    for model, profile in others:
        run(lab, model, profile=profile)
    run(lab, served(server), fresh=True)
    server.calls.clear()
    for model, profile in others:
        run(lab, model, profile=profile)
    assert not server.calls


def test_gym_runs_that_differ_in_kwargs_are_both_kept(bench):
    lab = Lab.load()

    def name(radius):
        settings = {"kwargs.radius": radius, "videos": 0}
        model = lab.model("random")
        return run(lab, model, benchmarks=["gym"], profile="smoke", assignments=settings).dataset

    variant = "sample (kwargs.radius=0.1)"
    assert [name(radius) for radius in (0.3, 0.1, 0.3, 0.1)] == ["sample", variant] * 2
    assert len(current(lab)) == 2


def test_a_variant_of_a_declared_set_does_not_displace_it(bench):
    sets = {"kitchen": {"source": ".", "tasks": ["PlaceMugRack"]}}
    lab = bench.declare(benchmarks={"imitator": {"sets": sets}})
    names = [
        requests_for(lab, Selection(assignments=given))[0].dataset
        for given in ({}, {"rollouts": 1}, {"tasks": "StirSpoon"})
    ]
    assert names == ["kitchen", "kitchen", "kitchen (tasks=StirSpoon)"]


def test_a_robots_results_do_not_share_a_key_with_the_simulators(bench):
    labs = [Lab.load(), Lab.load().changed({"robot": {"address": "ws://localhost:8002"}})]
    names = [requests_for(lab, Selection(["libero-chain"]))[0].dataset for lab in labs]
    assert names == ["libero-chain", "libero-chain on localhost:8002"]


def test_a_moved_file_keeps_its_name_and_another_file_does_not_take_it(bench):
    for folder, answer in {"gsm": "2", "math": "3"}.items():
        row = {"problem": f"What is 1 + {int(answer) - 1}?", "answer": answer}
        write(bench.folder / folder / "test.jsonl", json.dumps(row))
    lab = Lab.load()

    def name(folder):
        source = f"{folder}/test.jsonl"
        return run(lab, lab.model("expert"), benchmarks=["harp"], sources=[source]).dataset

    assert name("gsm") == "test"
    (bench.folder / "gsm").rename(bench.folder / "gsm8k")
    assert [name("math"), name("gsm8k")] == ["math/test", "test"]
