"""What `rungwise ui` and `dagster dev` load."""

import dagster as dg

from rungwise.lab.lab import Lab
from rungwise.pipelines.build import build_definitions


@dg.definitions
def definitions() -> dg.Definitions:
    return build_definitions(Lab.load())
