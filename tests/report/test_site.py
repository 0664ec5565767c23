import html
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from dataclasses import replace

import pytest

from rungwise.core.claims import Cell, Claim, Threshold, Trend, judge_claims
from rungwise.core.errors import RungwiseError, UsageError
from rungwise.core.findings import Finding
from rungwise.core.sections import Gallery, Maps, Media, Section, Table
from rungwise.core.store import Store
from rungwise.core.trials import Trial
from rungwise.report import bundles, plots, rows
from rungwise.report.folder import locked
from rungwise.report.site import build_site
from rungwise.report.urls import page_url
from support.reports import Toy, stored
from support.scored import ladder, trials_of


class Lab:
    def __init__(self, root):
        self.store, self.folder = Store(root / "home"), root / "site"

    def add(self, label="m", trials=None, **options):
        return stored(self.store, label, trials or ladder([4, 1], 4), **options)

    def build(self, benchmark=None, verdicts=()):
        build_site(self.store, {"toy": benchmark} if benchmark else {}, verdicts, self.folder)

    def text(self, page="toy.html"):
        markup = re.sub(r"(?s)<script.*?</script>", "", (self.folder / page).read_text())
        return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup.replace("<wbr>", ""))).split())

    def files(self):
        found = (path for path in self.folder.rglob("*") if path.is_file())
        return {path.relative_to(self.folder).as_posix(): path.stat().st_ino for path in found}

    def records(self, name, **checks):
        def build(out):
            out.write_json("records.json", name)
            for check, findings in checks.items():
                out.record_check(check, findings)

        return self.store.cached({"records": name}, build).id


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)


def test_an_empty_store_says_what_to_do(lab):
    lab.build()
    assert "Nothing has been evaluated yet" in lab.text("index.html")


def test_a_build_waits_for_another_and_leaves_no_lock_file(lab, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    second = threading.Thread(target=lab.build)
    with locked(lab.folder):
        second.start()
        second.join(0.5)
        assert second.is_alive()
        assert not lab.files()
    second.join()
    assert "index.html" in lab.files()
    assert not list(tmp_path.rglob("*.lock"))


def runs_of(by_condition):
    """As a study has them: no rungs, and one trial for each of three seeds."""
    return [
        Trial(item="run", condition=name, train_seed=seed, metrics={"accuracy": mean + seed / 100})
        for name, mean in by_condition.items()
        for seed in range(3)
    ]


def test_without_rungs_the_page_shows_models_by_condition_and_counts_seeds(lab):
    good = lab.add("good", runs_of({"grid": 0.8, "keys": 0.6}))
    poor = lab.add("poor", runs_of({"grid": 0.3, "keys": 0.1}))
    lab.build()
    text = lab.text()
    assert re.search(r"Model grid keys Trials good 81.0% \S+ 61.0% \S+ 6 poor 31.0%", text)
    assert "over 3 seeds" in text
    assert "is based on 3 runs" in text
    assert not re.search(r"ladder|breaks|\b1 item", text)
    assert r"Model & grid & keys \\" in text
    assert "61.0%" in lab.text("index.html")
    plot = plots.ladder([poor, good])
    assert [[(p.x, round(p.y, 2)) for p in line.points] for line in plot.series] == [
        [("grid", 0.81), ("keys", 0.61)],
        [("grid", 0.31), ("keys", 0.11)],
    ]


def test_without_rungs_or_conditions_the_models_stand_along_the_axis(lab):
    results = [lab.add(label, runs_of({None: mean})) for label, mean in (("a", 0.1), ("b", 0.7))]
    assert plots.categories(plots.ladder(results)) == ["b", "a"]


def test_maps_share_one_scale_and_draw_their_walls(lab):
    maps = Maps(panels={"<a>": [[0, None], [2, 1]], "b": [[8]], "c": []}, value_label="visits")
    lab.add()
    lab.build(Toy(lambda results: [Section(title="Cells", blocks=[maps])]))
    markup = (lab.folder / "toy.html").read_text()
    assert re.findall(r"<rect x[^>]*--merit:([\d.]+)", markup) == ["0.0", "0.25", "0.125", "1.0"]
    assert markup.count('<rect class="wall" x="1" y="0"') == 1
    assert "<a> 8 8 b c Visits: 0 8" in lab.text()


def test_several_sets_stand_in_one_table_and_each_has_its_pages(lab):
    lab.add("a", dataset="easy")
    lab.add("b", ladder([1, 0], 4), dataset="easy")
    lab.add("a", ladder([2, 0], 4), dataset="hard", changes={"scope.stand_in": "made up"})
    lab.build()
    table = lab.text("index.html")
    assert re.search(r"a #1 62.5% \S+ #1 25.0% \S+ 43.8% .* b #2 12.5% \S+ not run –", table)
    assert "Stand-in in hard: made up." in table
    for page in lab.folder.glob("*.html"):
        assert ("made up" in lab.text(page.name).lower()) == (
            page.name.startswith(("index", "toy_hard"))
        )
        for address in re.findall(r'(?:href|src)="(?!data:)([^"#]+)', page.read_text()):
            assert (lab.folder / address).is_file()


def test_failure_rates_stand_beside_each_rungs_score(lab):
    trials = ladder([4, 0], 4)
    trials[4:7] = [replace(t, status=s) for t, s in zip(trials[4:], ["cut_off"] * 2 + ["refused"])]  # noqa: B905
    lab.add(trials=[*trials[:7], replace(trials[7], status="error", metrics={})])
    lab.build()
    assert "2/4 cut off 1/4 refused 1/4 errors" in lab.text()


def test_a_new_model_rebuilds_only_what_it_changes(lab):
    calls = []
    toy = Toy(lambda results: calls.append(results[0].dataset) or ())
    lab.add("a", dataset="first")
    lab.add("a", dataset="second")
    lab.build(toy)
    before = lab.files()
    lab.build(toy)
    assert lab.files() == before
    lab.add("b", dataset="first")
    lab.build(toy)
    assert calls == ["first", "second", "first"]
    kept = {name: inode for name, inode in before.items() if name.startswith("files/trials")}
    assert kept
    assert kept.items() <= lab.files().items()


def test_a_file_lost_from_the_site_is_written_again(lab):
    lab.add()
    lab.build()
    before = set(lab.files())
    next(lab.folder.glob("files/trials-*/rows-0.js")).unlink()
    next(lab.folder.glob("files/analyses-*/analyses.json")).write_text("")
    lab.build()
    assert set(lab.files()) == before


def test_only_what_it_wrote_is_ever_removed(lab):
    lab.add()
    lab.build()
    bundle = next(lab.folder.glob("files/trials-*"))
    theirs = [lab.folder / "notes.html", lab.folder / "files" / "a.txt", bundle / "mine.txt"]
    for path in theirs:
        path.write_text("mine")
    theirs.append(shutil.copy(lab.folder / "toy.html", lab.folder / "yesterday.html"))
    shutil.rmtree(lab.store.root / "results")
    lab.build()
    left = {lab.folder / name for name in lab.files() if "static-" not in name}
    assert left == {*theirs, lab.folder / "index.html"}


@pytest.mark.parametrize("name", ["index.html", "toy.html"])
def test_someone_elses_page_is_never_replaced(lab, name):
    lab.add()
    lab.folder.mkdir()
    (lab.folder / name).write_text("mine")
    with pytest.raises(UsageError, match="not written by Rungwise"):
        lab.build()
    assert (lab.folder / name).read_text() == "mine"


def test_a_build_that_fails_leaves_the_site_as_it_was(lab, monkeypatch):
    def full_disk(result, causes, folder, shorten):
        (folder / "rows.js").write_text("half")
        raise OSError(28, "No space left on device")

    lab.add()
    lab.build()
    before = lab.files()
    lab.add(trials=ladder([1, 1], 4))
    monkeypatch.setattr(rows, "write_trials", full_disk)
    with pytest.raises(RungwiseError, match="No space left"):
        lab.build()
    # Bundles that were finished stay for the next build, and no page points to them.
    after = lab.files()
    assert before.items() <= after.items()
    assert all(name.startswith("files/analyses-") for name in after.keys() - before.keys())


def test_a_section_that_raises_spoils_nothing_else_and_is_tried_again(lab, tmp_path):
    picture = tmp_path / "late.png"

    def sections(results):
        yield Section(title="First", blocks=[Table(columns=["year", "x"], rows=[[1951, 0.12345]])])
        yield Section(title="Second", blocks=[Gallery(items=[Media(path=picture)]), "Still here."])
        picture.read_bytes()

    lab.add()
    lab.build(Toy(sections))
    for expected in ("1951 0.123", "A file is left out", "Still here.", "computed. FileNotFound"):
        assert expected in lab.text()
    picture.write_bytes(b"png")
    lab.build(Toy(sections))
    assert "Not shown" not in lab.text()


@pytest.mark.parametrize("file", ["trials.parquet", "details.parquet", "manifest.json"])
def test_a_damaged_artifact_is_named_and_the_other_models_are_shown(lab, file):
    def sections(results):
        return [
            Section(title="Seen", blocks=[f"{r.model.label} has {len(r.trials)}." for r in results])
        ]

    lab.add("sound")
    (lab.add("hurt", ladder([3, 0], 4)).artifact("trials").folder / file).write_text("damaged")
    lab.build(Toy(sections))
    assert "Stored files of hurt cannot be read" in lab.text()
    assert "sound has 8." in lab.text()
    assert "hurt has" not in lab.text()
    assert "The trials of hurt cannot be read" in lab.text("toy.trials.html")


def test_a_benchmark_that_only_ingests_gets_its_checks_and_sections(lab):
    finding = Finding("warning", "gap", "episode 3", "A frame is missing.")
    artifacts = {"episodes": lab.records("e", frames_are_whole=[finding], ids_are_unique=[])}
    lab.add("none", changes={"artifacts": artifacts, "scores": [], "metrics": []})
    lab.build(Toy(lambda results: [Section(title="Cameras", blocks=["Two cameras."])]))
    text = lab.text()
    assert "Frames are whole episodes 1 warning A frame is missing. episode 3" in text
    assert "Ids are unique episodes passed" in text
    assert "Two cameras." in text
    assert "Nothing in it is scored" in lab.text("index.html")


def test_the_checks_of_an_empty_stage_are_not_shown_as_passed(lab):
    empty = lab.store.cached({"empty": 1}, lambda out: out.record_check("demos_replay", [])).id
    full = lab.records("r", rows_are_valid=[])
    lab.add(changes={"artifacts.demonstrations": empty, "artifacts.records": full})
    lab.build()
    assert "Rows are valid" in lab.text()
    assert "Demos replay" not in lab.text()


def test_a_regrade_shows_the_verdicts_that_moved_and_fresh_responses_do_not(lab):
    def grade(values, records):
        trials = [replace(t, answer=f"x{t.metrics}") for t in trials_of(values, rung=1)]
        # An audit of the data by the grader changes along with the grader.
        earlier = {"responses": lab.records(records), "audit": lab.records(str(values))}
        lab.add(trials=trials, changes={f"artifacts.{k}": id_ for k, id_ in earlier.items()})
        lab.build()
        return lab.text()

    assert "Changed verdicts" not in grade([0, 0, 1, 1, None], "first")
    text = grade([1, 0, 1, 0, None], "first")
    assert "2 of 4 verdicts changed: 1 better, 1 worse" in text
    assert re.findall(r"(1-\d) 1 (\w+ → \w+)", text) == [
        ("1-0", "wrong → right"),
        ("1-3", "right → wrong"),
    ]
    assert "Changed verdicts" not in grade([1, 1, 1, 1, 1], "second")


def test_history_gives_each_score_and_what_changed(lab):
    lab.add(trials=trials_of([1, 1]), settings={"shots": 0})
    lab.add(trials=trials_of([1, 0]), settings={"shots": 4}, epoch=1)
    lab.build()
    history = r"50.0% \S+ rerun with fresh responses; shots 0 → 4 .* 100.0% \S+ first run"
    assert re.search(history, lab.text())


def test_claims_stand_on_the_page_of_the_data_that_they_were_judged_on(lab):
    claim = Claim(name="falls", statement="It gets harder.", test=Trend("falls"))
    judged = lab.add("old", ladder([30, 15, 0], 30), digest="a")
    lab.add("new", digest="b")
    lab.build(verdicts=judge_claims([claim], [judged]))
    newest = lab.folder / page_url(judged)
    (older,) = set(lab.folder.glob("toy_*[!s].html")) - {newest}
    assert "It gets harder. holds" in lab.text(older.name)
    assert "It gets harder." not in lab.text(newest.name)


def test_claims_that_nobody_ran_get_no_section_and_no_count(lab):
    absent = Claim(name="c", statement="X is high.", test=Threshold(Cell(model="x"), at_least=0.5))
    lab.build(verdicts=judge_claims([absent], [lab.add()]))
    assert "Claims" not in lab.text("index.html")
    assert 'id="claims"' not in (lab.folder / "toy.html").read_text()
    assert "Claims that were not run 1 X is high. The model 'x' has not been run." in lab.text()


def test_skipped_models_regressions_and_drift_reach_the_first_page(lab):
    key = f"toy/{lab.add().request.key}"
    regression = {"model": "m", "baseline": "old", "regressed": True, "summary": "Down 9 points."}
    drift = {"benchmark": "toy", "dataset": "toy", "state": "broken", "detail": "It is gone."}
    lab.store.write_state("regressions", {key: regression})
    lab.store.write_state("drift", [drift])
    lab.store.write_state("skipped", {"big": {"spec": "hf:a/b", "reason": "Gated.", "at": "2026"}})
    lab.build()
    for expected in ("m against old, on toy. Down 9 points.", "It is gone.", "big hf:a/b Gated."):
        assert expected in lab.text("index.html")


def test_importing_the_report_loads_no_heavy_library():
    code = (
        "import sys, rungwise.report.site;"
        "print(*{'matplotlib', 'numpy', 'pandas', 'pyarrow', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_trials_that_other_processes_write_are_the_same(tmp_path, monkeypatch):
    here, elsewhere = Lab(tmp_path / "here"), Lab(tmp_path / "elsewhere")
    for lab in (here, elsewhere):
        lab.add("a")
        lab.add("b", ladder([2, 2], 4))
    here.build()
    monkeypatch.setattr(bundles, "TRIALS_PER_PROCESS", 10)
    monkeypatch.setattr(bundles.os, "cpu_count", lambda: 2)
    monkeypatch.setattr(rows, "write_trials", None)  # so this process cannot
    elsewhere.build()
    written = [
        {
            file.relative_to(lab.folder): file.read_bytes()
            for file in lab.folder.glob("*/trials*/*.js")
        }
        for lab in (here, elsewhere)
    ]
    assert len(written[0]) == 4
    assert written[0] == written[1]


def test_a_changed_figure_in_the_site_is_not_copied_into_its_pages(lab):
    lab.add("a")
    lab.add("b", ladder([2, 2], 4))
    lab.build()
    before = lab.text()
    (lead,) = lab.folder.glob("files/lead-*/lead.txt")
    lead.write_text(lead.read_text().replace("+12.5", "+92.5"))
    lab.build()
    assert "+12.5 points" in before
    assert lab.text() == before


def test_a_shaded_table_shows_its_rates_as_a_heat_map(lab):
    lab.add()
    table = Table(columns=["depth", "1k", "2k"], rows=[["top", 0.25, None]], shaded=True)
    lab.build(Toy(lambda results: [Section(title="Heat", blocks=[table])]))
    assert "top 25% –" in lab.text()
    assert 'style="--merit:0.25">25%<' in (lab.folder / "toy.html").read_text()


def test_an_unranked_result_is_named_with_its_reason_wherever_its_score_stands(lab):
    lab.add("sound", ladder([2, 1], 4))
    lab.add("cut", changes={"scope.unranked": "Most replies were cut off: raise max_tokens."})
    lab.build()
    assert re.search(r"1 sound .* cut not ranked: Most replies were cut", lab.text("index.html"))
    for expected in (
        "Not ranked cut: Most replies were cut off: raise max_tokens.",
        "cut not ranked 100.0%",
        r"\textsuperscript{1}not ranked: Most replies were cut off: raise max\_tokens.",
        "This result is not ranked.",
    ):
        assert expected in lab.text()
    assert "Breaks at" not in lab.text().partition("cut not ranked:")[2]


def test_a_check_that_could_not_be_made_is_not_shown_as_passed(lab):
    key = f"toy/{lab.add().request.key}"
    entry = {"model": "m", "baseline": "old", "regressed": False, "passed": False, "summary": "No."}
    lab.store.write_state("regressions", {key: entry})
    lab.build()
    assert "m old could not be checked No." in lab.text()
    assert "could not be made for m" in lab.text("index.html")
