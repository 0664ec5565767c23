"""Killed, interrupted and rival runs, as real processes."""

import signal
import threading

import pytest

from rungwise.core.results import current_results
from rungwise.pipelines.instance import open_instance
from support.labs import adds_correctly, wait_until
from support.servers import OpenAIServer


def statuses(lab):
    with open_instance(lab) as instance:
        return sorted(run.status.value for run in instance.get_runs() if run.job_name == "sums")


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM])
def test_after_a_stop_the_next_run_asks_only_for_what_was_in_flight(bench, stop):
    release = threading.Event()

    def stall_after_twenty(call):
        if call.number >= 20:
            release.wait(120)
        return adds_correctly(call)

    with OpenAIServer(stall_after_twenty) as server:
        lab = bench.declare(models={"m": {"spec": "openai:m", "url": server.url, "concurrency": 4}})
        process = bench.start("run")
        wait_until(lambda: len(server.calls) == 24)
        process.send_signal(stop)
        _, err = process.communicate(timeout=60)
        release.set()
        if stop != signal.SIGKILL:
            assert process.returncode == 130
            assert "to resume" in err
            assert "Traceback" not in err
        assert not current_results(lab.store)
        assert bench.rungwise("run").status == 0
        assert len(server.calls) == 40 + 4
    assert current_results(lab.store)[0].headline.score == 1
    assert statuses(lab) == ["FAILURE", "SUCCESS"]


def test_several_runs_at_once_in_a_new_home_corrupt_nothing_and_share_their_work(bench):
    with OpenAIServer(adds_correctly) as server:
        lab = bench.declare(models={"m": {"spec": "openai:m", "url": server.url}, "e": "expert"})
        processes = [bench.start("run", "--model", label) for label in ("m", "m", "e")]
        errors = [process.communicate(timeout=240)[1] for process in processes]
        assert [process.returncode for process in processes] == [0, 0, 0], errors
        assert len(server.calls) == 40
    assert [result.headline.score for result in current_results(lab.store)] == [1, 1]
    assert set(statuses(lab)) == {"SUCCESS"}
