import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rungwise.benchmarks.libero.observations import in_strides
from rungwise.benchmarks.libero.official.hdf5 import files_by_task, read_demonstrations
from rungwise.core.errors import InputError
from rungwise.episodes import Dataset
from support.libero_files import write_demonstrations


@settings(max_examples=20, deadline=None)
@given(
    steps=st.integers(2, 12),
    stride=st.integers(1, 5),
    observed_after=st.booleans(),
    has_attributes=st.booleans(),
)
def test_each_observation_is_paired_with_the_action_that_follows_it(
    tmp_path_factory, steps, stride, observed_after, has_attributes
):
    file = tmp_path_factory.mktemp("files") / "a_demo.hdf5"
    write_demonstrations(file, 1, steps, observed_after=observed_after)
    if not has_attributes:  # as when demonstrations are copied into a new file
        with h5py.File(file, "r+") as root:
            root["data"].attrs.clear()
    columns = Dataset(file).read(0)
    assert columns["action"][:, 0] == pytest.approx(columns["observation.state.ee_pos"][:, 0])
    (read,) = read_demonstrations(file, 5, stride, 16)
    actions = in_strides(read["actions"], stride)
    assert len(actions) == len(read["state"]) == len(read["agentview_image"])
    assert actions[:-1, 0] == pytest.approx(read["state"][:-1, 0])


def test_images_are_upright_and_the_quaternion_keeps_its_sign(tmp_path):
    (read,) = read_demonstrations(write_demonstrations(tmp_path / "a_demo.hdf5"), 1, 4, 16)
    assert read["agentview_image"][0, :, 0, 0].tolist() == [255] + [0] * 15
    assert read["state"][0, 3:7] == pytest.approx([np.sin(1.65), 0, 0, np.cos(1.65)])


def test_demonstrations_come_in_numerical_order(tmp_path):
    file = write_demonstrations(tmp_path / "a_demo.hdf5", count=12)
    firsts = [each["actions"][0, 0] for each in read_demonstrations(file, 3, 4, 8)]
    assert firsts == pytest.approx([0.01, 0.02, 0.03])


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("obs/ee_pos", None, "data/demo_1: `obs/ee_pos` is missing"),
        ("obs/ee_ori", np.zeros((9, 4)), r"ee_ori` has the shape \(9, 4\)"),
        ("actions", np.full((9, 7), np.nan), "not a finite number"),
        ("actions", h5py.Empty("f"), "fewer than two steps"),
        ("obs/ee_pos", np.full((9, 3), 1e300), "not a finite number"),
        ("obs/agentview_rgb", np.zeros((9, 0, 0, 3), np.uint8), "not an array of RGB images"),
        ("obs/ee_pos", h5py.ExternalLink("other.hdf5", "/"), "a link to another file"),
        ("actions", np.full((9, 7), 3.0), "not LIBERO's relative actions"),
        ("obs/agentview_rgb", np.zeros((8, 16, 16, 3), np.uint8), "an RGB image for each step"),
    ],
)
def test_a_fault_is_named_with_its_place(tmp_path, key, value, cause):
    file = write_demonstrations(tmp_path / "a_demo.hdf5")
    with h5py.File(file, "r+") as root:
        del root[f"data/demo_1/{key}"]
        if value is not None:
            root[f"data/demo_1/{key}"] = value
    with pytest.raises(InputError, match=cause):
        list(read_demonstrations(file, 2, 4, 16))


@pytest.mark.parametrize("states", [np.zeros(9), np.zeros((4, 92)), np.full((9, 92), np.nan)])
def test_liberos_timing_is_assumed_where_the_states_cannot_tell(tmp_path, states):
    file = write_demonstrations(tmp_path / "a_demo.hdf5", count=1)
    with h5py.File(file, "r+") as root:
        del root["data/demo_0/states"]
        root["data/demo_0/states"] = states
    (read,) = read_demonstrations(file, 1, 1, 16)
    assert read["actions"][:, 0] == pytest.approx(read["state"][:-1, 0])


def test_a_keyboards_bursts_are_clipped_as_by_liberos_controller(tmp_path):
    file = write_demonstrations(tmp_path / "a_demo.hdf5", count=1)
    with h5py.File(file, "r+") as root:
        root["data/demo_0/actions"][3, :2] = 5.625, -5.625
    (read,) = read_demonstrations(file, 1, 1, 16)
    assert read["actions"][2, :3] == pytest.approx([1, -1, 0.03])


def test_what_an_interrupted_writer_leaves_is_not_read_as_data(tmp_path):
    unwritten, lost = (write_demonstrations(tmp_path / f"{name}_demo.hdf5") for name in "ab")
    with h5py.File(unwritten, "r+") as root:
        del root["data/demo_1/actions"]
        root.create_dataset("data/demo_1/actions", (9, 7), float)
    with h5py.File(lost, "r+") as root:
        root["data/demo_2"] = h5py.SoftLink("/nowhere")
    for file, cause in ((unwritten, "no value was written"), (lost, "demo_2` is damaged")):
        with pytest.raises(InputError, match=cause):
            list(read_demonstrations(file, 3, 4, 16))


def test_a_download_that_was_cut_short_is_refused(tmp_path):
    file = write_demonstrations(tmp_path / "a_demo.hdf5")
    file.write_bytes(file.read_bytes()[:3000])
    with pytest.raises(InputError, match="cannot be read"):
        list(read_demonstrations(file, 2, 4, 16))


def test_files_are_found_at_any_depth_but_only_once_for_a_task(tmp_path):
    for name in ("x/a_demo.hdf5", "x/._a_demo.hdf5", "b_demo.hdf5"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert sorted(files_by_task(tmp_path)) == ["a", "b"]
    (tmp_path / "a_demo.hdf5").touch()
    with pytest.raises(InputError, match="same task"):
        files_by_task(tmp_path)
