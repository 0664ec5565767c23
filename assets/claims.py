"""A benchmark's claims: one asset, and a check that blocks nothing for each claim."""

from collections.abc import Iterator, Sequence
from typing import Any

import dagster as dg

from rungwise.assets import metadata
from rungwise.assets.failures import explained_failures
from rungwise.assets.names import asset_key, identifier
from rungwise.core.benchmark import Benchmark
from rungwise.core.claims import ClaimVerdict
from rungwise.lab.publishing import verdicts_of

_COLUMNS = {"claim", "dataset", "model", "verdict", "effect", "low", "high", "published", "reason"}


def claims_asset(benchmark: Benchmark[Any]) -> dg.AssetsDefinition:
    key = asset_key(benchmark.name, "claims")

    @dg.multi_asset(
        name=key.to_python_identifier(),
        specs=[
            dg.AssetSpec(
                key,
                deps=[asset_key(benchmark.name, "scores")],
                description="One row is the verdict on one of the paper's claims, for one model.",
                group_name=identifier(benchmark.name),
            )
        ],
        check_specs=[
            dg.AssetCheckSpec(identifier(claim.name), asset=key, description=claim.statement)
            for claim in benchmark.claims
        ],
        required_resource_keys={"store"},
        # So that a claim that could not be run is skipped: it has neither passed nor failed.
        can_subset=True,
    )
    def claims(
        context: dg.AssetExecutionContext,
    ) -> Iterator[dg.MaterializeResult[None] | dg.AssetCheckResult]:
        with explained_failures():
            verdicts = verdicts_of(context.resources.store, benchmark)
        if key in context.selected_asset_keys:
            yield dg.MaterializeResult(asset_key=key, metadata={"verdicts": _table(verdicts)})
        for check in sorted(context.selected_asset_check_keys):
            judged = [
                v for v in verdicts if identifier(v.claim) == check.name and v.verdict != "not_run"
            ]
            if judged:
                holding = sum(verdict.verdict == "holds" for verdict in judged)
                yield dg.AssetCheckResult(
                    check_name=check.name,
                    passed=holding == len(judged),
                    severity=dg.AssetCheckSeverity.WARN,
                    description=f"Holds in {holding} of {len(judged)} cases.",
                    metadata={"verdicts": _table(judged)},
                )

    return claims


def _table(verdicts: Sequence[ClaimVerdict]) -> dg.MetadataValue[Any]:
    return metadata.table([verdict.model_dump(include=_COLUMNS) for verdict in verdicts])
