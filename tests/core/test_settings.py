"""Equal settings have one fingerprint, however they were written."""

import pytest

from rungwise.core.settings import Settings
from rungwise.core.store.fingerprint import canonical_json


class Loss(Settings):
    weight: float = 1000
    cap: float | None = 1
    offsets: tuple[float, ...] = (0, 0.5)
    by_head: dict[str, tuple[float, float]] = {"codes": (1, 2.5)}
    decay: float = 1.0


class Training(Settings):
    loss: Loss = Loss()


@pytest.mark.parametrize(
    "given",
    [
        {"weight": 1000},
        {"weight": 1000.0},
        {"weight": "1e3"},
        {"cap": 1},
        {"offsets": "0,0.5"},
        {"by_head": {"codes": [1, 2.5]}},
        {"decay": 1},
    ],
)
def test_giving_a_setting_its_default_value_changes_no_fingerprint(given):
    settings = Training(loss=given)
    assert canonical_json(settings) == canonical_json(Training())
    assert canonical_json(settings.model_dump()) == canonical_json(Training().model_dump())


def test_defaults_and_other_values_are_hashed_as_stored_results_have_them():
    def hashed(**given):
        return canonical_json(Loss(**given).model_dump(include={"weight", "offsets", "decay"}))

    assert hashed() == '{"decay":1.0,"offsets":[0,0.5],"weight":1000}'
    assert hashed(weight=30, offsets=[0, 1]) == '{"decay":1.0,"offsets":[0.0,1.0],"weight":30.0}'
