import re
from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from rungwise.core.fingerprint import slug
from rungwise.core.sampling import spread_over_rungs

ladders = st.lists(st.integers(1, 4), max_size=40).map(lambda rungs: list(enumerate(rungs)))


def take(items, limit):
    return spread_over_rungs(items, limit, key=lambda item: str(item[0]), rung=lambda item: item[1])


@given(ladders, st.integers(1, 45))
def test_raising_the_limit_keeps_every_item(items, limit):
    assert len(take(items, limit)) == min(limit, len(items))
    assert set(take(items, limit)) <= set(take(items, limit + 1))


@given(ladders, st.integers(1, 45))
def test_a_rung_falls_behind_only_when_it_has_run_out(items, limit):
    taken, there = (Counter(rung for _, rung in some) for some in (take(items, limit), items))
    for rung in there:
        assert taken[rung] == there[rung] or taken[rung] >= max(taken.values()) - 1


@given(ladders, st.integers(1, 45))
def test_the_order_of_a_file_does_not_choose_the_sample(items, limit):
    assert take(items[::-1], limit)[::-1] == take(items, limit)


@given(st.text(), st.text())
def test_a_partition_key_is_safe_and_tells_labels_apart(label, other):
    assert re.fullmatch(r"[a-z0-9._-]{1,120}", slug("set", "cpu", label))
    assert (slug("set", "cpu", label) == slug("set", "cpu", other)) == (label == other)
