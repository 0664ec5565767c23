"""`rungwise grade`."""

import json
from pathlib import Path
from typing import Annotated

import typer

COLUMNS = {
    "gold": ["gold", "gold_answer", "ground_truth", "reference", "target", "answer"],
    "response": ["response", "output", "completion", "prediction", "generation"],
    "id": ["id", "uid", "unique_id"],
}


def grade(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="JSONL, JSON, CSV, TSV or Parquet.")],
) -> None:
    """Grade rows of `gold` and `response`, and print a JSON line for each."""
    from rungwise import grading
    from rungwise.core.tables import read_table

    table = read_table(file, expected=[name for names in COLUMNS.values() for name in names])
    column = table.map_columns(COLUMNS, optional=["id"])
    # Checked first, so that a fault never leaves half of the verdicts printed.
    for row in table.rows:
        if row.text(column["gold"]) is None:
            raise row.error(f"the column '{column['gold']}' is empty.")
    for row in table.rows:
        verdict = grading.grade(row.text(column["gold"]) or "", row.text(column["response"]))
        given = {} if (row_id := row.get(column.get("id"))) is None else {"id": row_id}
        line = {"correct": verdict.correct, "answer": verdict.answer, "reason": verdict.reason}
        print(json.dumps(given | line, default=str))
