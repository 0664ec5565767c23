"""What runs start from: MiniGrid's layouts, and the pretrained encoder that a method reads."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from rungwise.core.stage import Evaluation, Stage, Step
from rungwise.policies.encoder_settings import EmbeddingSettings, revision_of
from rungwise.studies.language_exploration.settings import ExplorationSettings, modality_of

if TYPE_CHECKING:
    from rungwise.studies.language_exploration.runs import RunInputs

_ARRAYS_FILE, _FACTS_FILE = "arrays.safetensors", "facts.json"


def shared_stages(version: int) -> list[Stage[ExplorationSettings]]:
    return [
        Stage(
            name="layouts",
            description="One row is one start of an episode, as MiniGrid itself lays it out.",
            build=_build_layouts,
            identity=lambda evaluation: {**_layouts(evaluation.settings), "version": version},
        ),
        Stage(
            name="encodings",
            description="One row is one caption's encoding, for a method that reads sentences.",
            build=_build_encodings,
            identity=lambda evaluation: {**_encoder(evaluation), "version": version},
        ),
    ]


def run_inputs(step: Step[ExplorationSettings]) -> "RunInputs":
    from safetensors.numpy import load_file

    from rungwise.policies.pretrained import VideoEncoder
    from rungwise.studies.language_exploration.runs import RunInputs
    from rungwise.studies.language_exploration.worlds import VIEW, Layouts

    stored_layouts, encodings, settings = (
        step.inputs["layouts"],
        step.inputs["encodings"],
        step.settings,
    )
    arrays = load_file(stored_layouts.path(_ARRAYS_FILE))
    layouts = Layouts(arrays["grids"], arrays["poses"], **stored_layouts.read_json(_FACTS_FILE))
    match encodings.read_json(_FACTS_FILE):
        case {"sentences": _}:
            return RunInputs(layouts, sentences=load_file(encodings.path(_ARRAYS_FILE))["captions"])
        case {"images": revision}:
            frame_px = VIEW * settings.image_tile_px
            embedding = EmbeddingSettings(video_encoder=settings.image_encoder, frame_px=frame_px)
            return RunInputs(
                layouts, image_encoder=VideoEncoder(embedding, revision, step.resources)
            )
    return RunInputs(layouts)


def _layouts(settings: ExplorationSettings) -> dict[str, Any]:
    return {"name": settings.environment, "count": settings.evaluation_layouts + settings.layouts}


def _encoder(evaluation: Evaluation[ExplorationSettings]) -> Mapping[str, str]:
    """The revision of the encoder that the method reads, by its modality. Most read none."""
    settings, modality = evaluation.settings, modality_of(evaluation.model.spec)
    names = {"sentences": settings.text_encoder, "images": settings.image_encoder}
    return (
        {modality: revision_of(names[modality], evaluation.resources)} if modality in names else {}
    )


def _build_layouts(step: Step[ExplorationSettings]) -> None:
    from safetensors.numpy import save

    from rungwise.studies.language_exploration.minigrid_data import layouts_of

    facts = layouts_of(**_layouts(step.settings))._asdict()
    arrays = {name: facts.pop(name) for name in ("grids", "poses")}
    step.out.path(_ARRAYS_FILE).write_bytes(save(arrays))
    step.out.write_json(_FACTS_FILE, facts)
    step.out.metadata |= {"layouts": len(arrays["grids"]), **facts}


def _build_encodings(step: Step[ExplorationSettings]) -> None:
    import numpy as np
    from safetensors.numpy import save

    from rungwise.policies.pretrained import embed_texts
    from rungwise.studies.language_exploration.captions import TEXTS

    encoder = _encoder(step.evaluation)
    step.out.write_json(_FACTS_FILE, encoder)
    if revision := encoder.get("sentences"):
        step.resources.compute.limit_threads()
        encoded = embed_texts(step.settings.text_encoder, revision, step.resources, TEXTS)
        step.out.path(_ARRAYS_FILE).write_bytes(save({"captions": np.stack([*encoded.values()])}))
        step.out.metadata |= {"captions": len(encoded)}
