"""Runs in the simulator's own Python, and answers `episodes.Simulator`. It has one scene open."""

import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .libero_sim import Scene, View
else:
    from libero_sim import Scene, View

Message = Mapping[str, Any]


class Host:
    def __init__(self, setup: Message) -> None:
        self.metadata: Message = {}
        self._task: Message = {}
        self._folder = tempfile.TemporaryDirectory()

    def answer(self, message: Message) -> Message:
        arguments = dict(message)
        reply: Message = getattr(self, f"_{arguments.pop('do')}")(**arguments)
        return reply

    def close(self) -> None:
        self._folder.cleanup()

    def _open(self, task: Message) -> Message:
        """`task` names an installed `file`, or else has the `bddl` of one."""
        if task != self._task:
            self._task, file = {}, Path(self._folder.name, "task.bddl")
            if "bddl" in task:
                file.write_text(task["bddl"], encoding="utf-8")
            self._scene = Scene(task.get("file", str(file)), bitwise=task["bitwise"])
            self._task, self._sites = task, self._scene.model.site_pos.copy()
        return {}

    def _reset(self, start: int | None, protocol: str, seed: int, shift_m: list[float]) -> Message:
        """Resets to the authors' start state number `start`, or else to one that LIBERO draws."""
        scene, shifts = self._scene, self._shifts(shift_m)
        if start is None:
            scene.reset_random(seed, shifts=shifts)
        else:
            scene.reset(start, protocol=protocol, shifts=shifts)
        return {**self._state(is_solved=False), "faults": dict(self._faults_at_start())}

    def _faults_at_start(self) -> Iterator[tuple[str, str]]:
        """LIBERO lets objects start a little outside a table's region, so those are not tested."""
        scene, regions = self._scene, self._table_regions()
        for atom in scene.problem["initial_state"]:
            if atom[-1] not in regions and not scene.holds(atom):
                yield (
                    "start-differs",
                    f"({' '.join(atom)}) does not hold once the scene has settled.",
                )
        if all(map(scene.holds, scene.problem["goal_state"])):
            yield "solved-at-start", "the goal holds before the robot has moved."

    def _step(self, action: Any) -> Message:
        return self._state(self._scene.step(action))

    def _model(self) -> Message:
        return {"xml": self._scene.xml, "fixtures": self._scene.fixtures()}

    def _draw(self, px: int, view: Message, snapshot: Any = None, **options: Any) -> Message:
        """Draws upright images. robosuite's are upside down."""
        images = self._scene.images(px, view=View(**view), snapshot=snapshot, **options)
        return {f"{camera}_image": image[::-1] for camera, image in images.items()}

    def _state(self, is_solved: bool) -> Message:
        scene = self._scene
        return {
            "is_solved": bool(is_solved),
            "observation": scene.observe(),
            "qpos": scene.data.qpos,
            "qvel": scene.data.qvel,
            "snapshot": scene.snapshot(),
        }

    def _shifts(self, shift_m: list[float]) -> dict[str, list[float]]:
        """Moves the table's regions, and returns the same move for every object and fixture."""
        model, env = self._scene.model, self._scene.env
        for index in (model.site(name).id for name in self._table_regions()):
            model.site_pos[index, :2] = self._sites[index, :2] + shift_m
        return dict.fromkeys([*env.objects_dict, *env.fixtures_dict], shift_m)

    def _table_regions(self) -> list[str]:
        env = self._scene.env
        objects = {*env.objects_dict, *env.fixtures_dict}
        return [
            name for name, site in env.object_sites_dict.items() if site.parent_name not in objects
        ]
