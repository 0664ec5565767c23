"""The official scene's settings, its pinned packages, and what decides an episode in it."""

from pathlib import Path
from typing import Any, Literal

from pydantic import NonNegativeInt, PositiveInt

from rungwise.core.errors import UsageError
from rungwise.core.settings import Settings, UserPath
from rungwise.core.store import Store
from rungwise.core.store.digests import content_digest
from rungwise.core.store.fingerprint import file_digest
from rungwise.remote.simulators import Simulator

ENVIRONMENT_FILE = Path(__file__).parent / "official" / "environment.py"
MAX_STEPS = 500  # the authors' evaluation sets this for every task

# The authors ask for NumPy 1 and Gymnasium 0.29. Their fork of ManiSkill is the user's to fetch.
_REQUIREMENTS = """
absl-py==2.5.1 anyio==4.17.0 arm-pytorch-utilities==0.5.0 asttokens==3.0.2 certifi==2026.10.19.post1
charset-normalizer==3.5.3 click==8.5.1 cloudpickle==3.1.3 contourpy==1.3.3 cycler==0.12.1
dacite==1.9.3 defusedxml==0.7.1 docstring-parser==0.18.0 executing==2.3.0
farama-notifications==0.0.6 fonttools==4.69.1 gitdb==4.0.12 gitpython==3.2.1 gymnasium==0.29.1
h11==0.16.0 h5py==3.16.0 hf-xet==1.8.2 httpcore2==2.18.4 httpx2==2.18.4 huggingface-hub==2.9.0
idna==3.22 imageio==2.39.0 importlib-resources==7.1.0 ipython==9.19.1 ipython-pygments-lexers==1.2.0
jedi==0.20.2 kiwisolver==1.5.1 lxml==6.2.1 mani-skill==3.0.1 matplotlib==3.11.2
matplotlib-inline==0.2.2 networkx==3.6.1 numpy==1.26.4 nvidia-ml-py==13.620.70
opencv-python-headless==4.11.0.86 packaging==26.4 parso==0.8.8 pexpect==4.9.0 pillow==13.0.0
prompt-toolkit==3.0.53 psutil==7.2.2 ptyprocess==0.7.0 pure-eval==0.2.4 pygments==2.21.1
pyparsing==3.3.4 pyperclip==1.11.0 python-dateutil==4.0.0 pytorch-kinematics==0.7.6
pytorch-seed==0.2.0 pyyaml==6.0.5 requests==2.34.2 sapien==3.0.3 scipy==1.17.1 smmap==5.0.3
stack-data==0.6.3 tabulate==0.10.0 tqdm==4.70.2 traitlets==5.16.1 transforms3d==0.4.2 trimesh==5.2.6
truststore==0.10.5 typeguard==4.8.0 typing-extensions==4.16.0 tyro==1.0.17 tzdata==2026.6
urllib3==2.8.1 wcwidth==0.9.7
"""
SIMULATOR = Simulator(
    name="imitator",
    with_dependencies=("torch==2.13.0",),
    requirements=tuple(_REQUIREMENTS.split()),
    self_test="import mani_skill.envs, sapien; sapien.render.RenderMaterial()",  # needs Vulkan
    pythons=("3.11", "3.12"),
)

_DESCRIPTIONS = "examples/baselines/lerobot_dataset/task_desc/human_desc.json"
_TASKS = "mani_skill/envs/tasks/tabletop/dual_tasks"


class OfficialSettings(Settings):
    repository: UserPath = None
    """Your clone of github.com/imitator-game/The-Imitator-Game."""
    assets: UserPath = None
    """The folder whose `data` holds IG-10K-Assets, unpacked. By default ~/.maniskill."""
    rollouts: PositiveInt = 10
    """Rollouts of each task at each level."""
    shader: Literal["rt-fast", "default"] = "rt-fast"
    """The authors ray-trace, which needs an NVIDIA GPU to denoise. `default` rasterises."""
    videos: NonNegativeInt = 1
    """How many rollouts of each task and level are recorded as videos."""

    def repository_folder(self) -> Path:
        if self.repository is None:
            raise UsageError(
                "scene=official runs the authors' own tasks. Clone github.com/imitator-game/"
                "The-Imitator-Game, and name it with --set official.repository=FOLDER."
            )
        folder = Path(self.repository).expanduser().absolute()
        for part in (_TASKS, _DESCRIPTIONS):
            if not (folder / part).exists():
                raise UsageError(f"official.repository: {folder} has no {part}.")
        return folder

    def descriptions_file(self) -> Path:
        return self.repository_folder() / _DESCRIPTIONS

    def assets_folder(self) -> Path:
        folder = Path(self.assets or "~/.maniskill").expanduser().absolute()
        if folder.name == "data" and (folder / "robotwin").is_dir():
            return folder.parent
        if not (folder / "data" / "robotwin").is_dir():
            raise UsageError(
                f"official.assets: {folder} has no data/robotwin. Unpack the Hugging Face data set "
                f"imitator-game/IG-10K-Assets into {folder / 'data'}, as the authors' README says."
            )
        return folder

    def identity(self, store: Store) -> dict[str, Any]:
        """Identifies the code and the assets by their content, and not by their paths."""
        package = self.repository_folder() / "mani_skill"
        code = (file for file in package.rglob("*") if file.is_file() and file.suffix != ".pyc")
        return {
            "simulator": SIMULATOR.pin,
            "adapter": file_digest(ENVIRONMENT_FILE),
            "code": content_digest(store, package, code),
            "descriptions": file_digest(self.descriptions_file()),
            "assets": content_digest(store, self.assets_folder() / "data"),
            "shader": self.shader,
        }
