"""What each stage depends on, besides its data and its own params.

DVC cannot depend on an installed package, nor on the part of one that a stage imports. So the first
stage writes a fingerprint of that for each of the others, and they depend on those.
"""

from pathlib import Path

from dronesift.common.files import content_digest, digest
from dronesift.common.fingerprint import code_digest
from dronesift.models.settings import ModelSettings
from dronesift.project.params import Params

STAGES = Path("stages")
SHARED_STAGES = "sample", "frames", "labels", "split", "report"


def fingerprints(params: Params) -> dict[str, str]:
    """By the name of the file that dvc.yaml gives each stage."""
    made = {stage: _code(stage) for stage in SHARED_STAGES}
    made["flow"] = (
        digest(_code("flow"), params.flow.model_dump()) if params.reads_flow else "unused"
    )
    for key, detector in params.detectors.items():
        made[f"train-{key}"] = training_fingerprint(params, key)
        made[f"classifier-{key}"] = classifier_fingerprint(params, key)
        made[f"predict-{key}"] = _code("predict", detector.model)
        # It stores the search's defaults too, which params.yaml does not show.
        search = detector.search.model_dump()
        made[f"evaluate-{key}"] = digest(_code("evaluate", detector.model), search)
    return made


def training_fingerprint(params: Params, key: str) -> str:
    detector = params.detectors[key]
    flow = params.flow.model_dump() if detector.model.input == "flow" else None
    start = content_digest(detector.train.starting_weights)
    return digest(_code("train", detector.model), flow, start)


def classifier_fingerprint(params: Params, key: str) -> str:
    """It has the settings too: DVC would refuse a params.yaml that leaves `classifier` out."""
    detector = params.detectors[key]
    if not (settings := detector.classifier):
        return "unused"
    start = content_digest(settings.starting_weights)
    return digest(_code("classifier"), settings.model_dump(), detector.model.offsets, start)


def _code(stage: str, *models: ModelSettings) -> str:
    return code_digest(STAGES / f"{stage}.py", families=[model.family for model in models])
