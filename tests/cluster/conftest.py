"""`make cluster-test` names the folder of the servers' programs. Without it, nothing here runs."""

import os
from contextlib import ExitStack
from pathlib import Path

import pytest

from support.cluster import postgres, redis, seaweed

PROGRAMS = os.environ.get("CLUSTER_PROGRAMS")
collect_ignore_glob = [] if PROGRAMS else ["test_*.py"]


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    """The sections of a lab file that name them."""
    logs, programs = tmp_path_factory.mktemp("servers"), Path(PROGRAMS)
    with ExitStack() as stack:
        environment = stack.enter_context(pytest.MonkeyPatch.context())
        # Nothing of the user's own lab or cloud account may be reached.
        for name in [
            name for name in os.environ if name.startswith(("RUNGWISE_", "AWS_", "FSSPEC_"))
        ]:
            environment.delenv(name)
        variables = {
            "LAB_DATABASE": stack.enter_context(postgres(programs, logs)),
            "LAB_BROKER": stack.enter_context(redis(programs, logs)),
            **stack.enter_context(seaweed(programs, logs)),
        }
        for name, value in variables.items():
            environment.setenv(name, value)
        executor = {"broker_env": "LAB_BROKER", "database_env": "LAB_DATABASE", "pools": {"gpu": 1}}
        yield {"store": "s3://lab/rungwise", "executor": executor}
