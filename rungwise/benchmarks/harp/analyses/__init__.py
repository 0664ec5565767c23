"""The paper's analyses, as sections of the report. One that the data cannot support is left out."""

from collections.abc import Sequence

from rungwise.benchmarks.harp.analyses import breakdowns, data, outputs, paper, protocols
from rungwise.benchmarks.harp.analyses.runs import runs_of
from rungwise.benchmarks.harp.dataset import Dataset
from rungwise.core.results import Result
from rungwise.core.sections import Section


def sections(results: Sequence[Result]) -> list[Section]:
    # Results imported from other tools' logs have trials, and no problems of their own.
    own = [result for result in results if "problems" in result.artifacts]
    dataset = Dataset.read(own[0].artifact("problems")) if own else Dataset([])
    runs = runs_of(results)
    found = [
        paper.beside_the_paper(runs, dataset),
        outputs.lost_answers(runs),
        *breakdowns.by_factor(runs),
        outputs.length(runs, dataset),
        protocols.options(runs, dataset),
        protocols.few_shot(runs),
        protocols.repeated_sampling(runs, dataset),
        data.overlap(runs, own),
        data.rejected_solutions(own, dataset),
        data.proofs(dataset),
    ]
    return [section for section in found if section]
