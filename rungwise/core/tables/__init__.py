"""The one reader of users' tables: JSONL, JSON, CSV, TSV and Parquet, plain, zipped or gzipped.

    table = read_table(path, expected=["gold", "answer", "response"])
    column = table.map_columns({"gold": ["gold", "answer"], "response": ["response"]})
    for row in table.rows:
        gold = row.text(column["gold"])

docs/files.md lists what is accepted, and the limits.
"""

from rungwise.core.tables.reader import read_table
from rungwise.core.tables.rows import Row, Table, as_text, column_name

__all__ = ["Row", "Table", "as_text", "column_name", "read_table"]
