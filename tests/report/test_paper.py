import math
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from rungwise.core.errors import UsageError
from rungwise.core.sections import LinePlot, PaperTable, Point, Section, Series
from rungwise.core.store import Store
from rungwise.core.trials import Stratum
from rungwise.report.paper import latex_protocols, latex_table, protocol_paragraph
from rungwise.report.pdfs import write_pdfs
from rungwise.report.plots import checkpoints, drawable, ladder, merged_order, render
from rungwise.report.site import build_site
from support.reports import Toy, stored
from support.scored import ladder as climbed
from support.scored import trials_of

AWKWARD = r"[a_b] 50% & #1 $x^2$ {~} \input{nowhere} <é> 模型"


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "home")


@pytest.fixture
def limited(store):
    return stored(
        store,
        "small",
        climbed([8, 2], 10, train_seed=0),
        population=[Stratum(rung="1", items=100), Stratum(rung="2", items=100)],
        changes={
            "scope.stand_in": "made-up problems",
            "request.model.spec": "hf:/home/me/runs/step-5",
            "model_identity.revision": "abc123",
        },
    )


def test_the_table_gives_each_rung_and_names_stand_ins_and_limits(limited):
    table = latex_table([limited])
    assert r"small\textsuperscript{1} & 80.0\% & 20.0\% & 50.0\% \\" in table
    assert "Stand-in: made-up problems." in table
    assert "one training seed; limited to 20 of 200 items." in table


def compiled(latex, folder):
    """The text of the PDF, and LaTeX's log."""
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        pytest.skip("pdflatex or pdftotext is not on PATH")
    preamble = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (folder / "t.tex").write_text(f"{preamble}\n{latex}\n\\end{{document}}")
    for command in (["pdflatex", "-halt-on-error", "t.tex"], ["pdftotext", "t.pdf"]):
        subprocess.run(command, cwd=folder, check=True, capture_output=True, input=b"")
    return (folder / "t.txt").read_text(), (folder / "t.log").read_text(errors="replace")


def test_a_long_name_wraps_and_the_table_fits_the_page(store, tmp_path):
    label = "hf:deepseek-ai/DeepSeek-R1-Distill-Qwen-32B-with_a_rather_long_suffix0123456789"
    _, log = compiled(latex_table([stored(store, label, climbed([4, 3, 2, 1, 0], 4))]), tmp_path)
    assert "Overfull" not in log


def test_a_benchmarks_own_tables_replace_the_usual_one_and_keep_its_caveats(
    store, limited, tmp_path
):
    class WithTables(Toy):
        def paper_tables(self, results):
            scores = {r.model.label: {"Average": r.headline} for r in results}
            across = PaperTable(caption="By suite.", scores=scores)
            return [across, PaperTable(caption="By task.", scores=scores, row_heading="Task")]

    benchmarks = {"toy": WithTables(lambda results: [])}
    across, down = latex_table([limited], benchmarks).split("\n\n")
    assert r"small\textsuperscript{1} & 50.0\% \\" in across
    assert r"Task & small\textsuperscript{1} \\" in down
    assert r"Average & 50.0\% \\" in down
    for table in (across, down):
        assert "Stand-in: made-up problems." in table
        assert "limited to 20 of 200 items" in table
    page = (build_site(store, benchmarks, [], tmp_path).parent / "toy.html").read_text()
    assert "By task. small: one training seed; limited to 20 of 200 items." in page


def test_a_users_own_set_is_named_as_itself(store):
    result = stored(store, "m", climbed([1], 2), dataset="aime24", source="/data/aime24.jsonl")
    assert protocol_paragraph(result).startswith("We evaluated m on aime24 with Rungwise")


def test_awkward_names_compile_and_print_as_they_are(store, limited, tmp_path):
    results = [limited, stored(store, AWKWARD, trials_of([1, None], rung=1), dataset=AWKWARD)]
    printed, _ = compiled(f"{latex_table(results)}\n\n{latex_protocols(results)}", tmp_path)
    assert "We evaluated small" in printed
    assert "50% & #1 $x" in printed
    assert r"\input{nowhere}" in printed


def test_markup_in_a_name_is_escaped(store):
    table = latex_table([stored(store, AWKWARD, trials_of([1]))])
    assert r"{[}a\_b{]} 50\% \& \#1 \$x\textasciicircum{}2\$" in table
    assert r"\textbackslash{}input\{nowhere\}" in table


def test_the_protocol_states_what_limits_the_number_and_no_local_path(limited):
    paragraph = protocol_paragraph(limited)
    for expected in (
        "We evaluated small (hf:step-5, revision abc123) on Toy",
        "Given trials.",
        "stand-in: made-up problems.",
        "20 trials of 20 items",
        "sample of the 200 items",
        "One training seed",
    ):
        assert expected in paragraph
    assert "/home" not in paragraph


def test_the_ladder_holds_scores_and_intervals_with_references_muted(store, limited):
    plot = ladder([stored(store, "expert", climbed([10, 10], 10)), limited])
    assert [(s.label, s.muted) for s in plot.series] == [("small", False), ("expert", True)]
    first = limited.scores[0]
    assert plot.series[0].points[0] == Point(x="1", y=first.score, low=first.low, high=first.high)
    assert "Stand-in: made-up problems (for small)." in plot.caption


def test_one_result_shows_a_line_for_each_split(store):
    trials = climbed([3, 1], 4, split="unseen") + climbed([4, 4], 4, split="seen")
    plot = ladder([stored(store, "m", trials)])
    lines = {series.label: [point.y for point in series.points] for series in plot.series}
    assert lines == {"unseen": [0.75, 0.25], "seen": [1, 1]}


def test_checkpoints_are_drawn_in_order_of_step(store):
    def checkpoint(step, right):
        place = {"request.model.series": "run", "request.model.step": step}
        return stored(store, f"step-{step}", climbed([right], 4), changes=place)

    other = stored(store, "other", climbed([4], 4))
    (series,) = checkpoints([checkpoint(1000, 2), checkpoint(200, 3), other]).series
    assert [(point.x, point.y) for point in series.points] == [(200, 0.75), (1000, 0.5)]
    assert checkpoints([other]) is None


@given(st.lists(st.sets(st.integers(0, 9)), max_size=5))
@example([{3, 4}, {1, 2}, {2, 3}])
def test_rungs_keep_their_order_whichever_of_them_a_model_lacks(subsets):
    orders = [[str(rung) for rung in sorted(subset)] for subset in subsets]
    merged = merged_order(orders)
    assert sorted(merged) == sorted({rung for order in orders for rung in order})
    for order in orders:
        assert [rung for rung in merged if rung in order] == order


def test_what_an_axis_cannot_show_is_left_out():
    points = [Point(x=1, y=math.nan), Point(x=2, y=0), Point(x=3, y=1, low=-1, high=math.inf)]
    plot = LinePlot(series=[Series(label="a", points=points)], x_label="", y_label="", log_y=True)
    assert drawable(plot).series[0].points == [Point(x=3, y=1)]


@pytest.mark.parametrize(("style", "x"), [("lines", 2.0), ("dots", r"$\bad{$"), ("bars", 2.0)])
def test_labels_stay_text_in_an_image(style, x):
    label = r"_$\bad{$ --><script>alert(1)</script>"
    series = [Series(label=label, points=[Point(x=x, y=0.5, low=0.6), Point(x=8, y=0.25)])]
    plot = LinePlot(series=series, x_label=label, y_label=label, caption=label, style=style)
    image = ElementTree.fromstring(render(plot, "svg"))
    assert not [node for node in image.iter() if "script" in node.tag]


def test_a_plot_gives_the_same_file_every_time(limited):
    for format, start in {"png": b"\x89PNG", "pdf": b"%PDF"}.items():
        image = render(ladder([limited]), format)
        assert image.startswith(start)
        assert image == render(ladder([limited]), format)


def test_a_pdf_is_linked_only_while_it_shows_the_current_scores(store, tmp_path):
    def page():
        return (build_site(store, {}, [], tmp_path / "site").parent / "toy.html").read_text()

    stored(store, "m", climbed([3, 1], 4))
    assert ".pdf" not in page()
    (pdf,) = write_pdfs(store, {}, tmp_path / "site")
    assert pdf.relative_to(tmp_path / "site").as_posix() in page()
    stored(store, "m", climbed([4, 1], 4))
    assert ".pdf" not in page()
    assert write_pdfs(store, {}, tmp_path / "site") == [pdf]


def test_someone_elses_file_in_the_pdf_folder_is_never_replaced(store, limited, tmp_path):
    (pdf,) = write_pdfs(store, {}, tmp_path / "first")
    for number, name in enumerate([pdf.relative_to(tmp_path / "first"), "pdf/plots.json"]):
        theirs = tmp_path / str(number) / name
        theirs.parent.mkdir(parents=True)
        theirs.write_text('{"mine": "yes"}')
        with pytest.raises(UsageError, match="not written by Rungwise"):
            write_pdfs(store, {}, tmp_path / str(number))
        assert theirs.read_text() == '{"mine": "yes"}'


def test_a_benchmarks_own_plot_names_the_stand_in_and_gets_its_pdf(store, limited, tmp_path):
    def sections(results):
        series = [Series(label=r.model.label, points=[Point(x=1, y=1)]) for r in results]
        return [Section(title="Own", blocks=[LinePlot(series=series, x_label="", y_label="")])]

    stored(store, "worse", climbed([1, 0], 10))
    stored(store, "a-poor-one", climbed([0, 0], 10))
    benchmarks = {"toy": Toy(sections)}
    _, own = write_pdfs(store, benchmarks, tmp_path)
    page = (build_site(store, benchmarks, [], tmp_path).parent / "toy.html").read_text()
    link = own.relative_to(tmp_path).as_posix()
    assert f'Stand-in: made-up problems (for small). <a href="{link}"' in page


def test_a_served_policys_protocol_keeps_its_address_and_prints_its_arrows(tmp_path):
    changes = {
        "request.model.spec": "ws://localhost:8000",
        "request.dataset": "toy",
        "scope.notes": ["Its inputs: image ← agentview"],
    }
    result = stored(Store(tmp_path), "mine", trials_of([1, 0]), changes=changes)
    text = latex_protocols([result])
    assert text.startswith(f"We evaluated mine (ws://localhost:8000) on {result.title} with")
    assert r"image $\leftarrow$ agentview" in text
