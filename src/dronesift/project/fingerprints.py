"""What each stage depends on, besides its data and its own params.

DVC cannot depend on an installed package, nor on the part of one that a stage imports. So the first
stage writes a fingerprint of that for each of the others, and they depend on those.
"""

from pathlib import Path

from dronesift.common.files import content_digest, digest
from dronesift.common.fingerprint import code_digest
from dronesift.models.settings import ModelSettings
from dronesift.project.params import DetectorSettings, Params

STAGES = Path("stages")
SHARED_STAGES = "sample", "clips", "frames", "labels", "split", "report"


def fingerprints(params: Params) -> dict[str, str]:
    """By the name of the file that dvc.yaml gives each stage."""
    made = {stage: _code(stage) for stage in SHARED_STAGES}
    made["report"] = digest(made["report"], params.data.path.name, bool(params.sample))
    reaches = {str(detector.reach()) for detector in params.detectors.values()}
    made["selection"] = digest(_code("selection"), sorted(reaches))
    made["flow"] = (
        digest(_code("flow"), params.flow.model_dump()) if params.reads_flow else "unused"
    )
    for key, detector in params.detectors.items():
        made[f"train-{key}"] = training_fingerprint(params, key)
        made[f"classifier-{key}"] = classifier_fingerprint(params, key)
        made[f"predict-{key}"] = digest(_code("predict", detector.model), _start(detector))
        # It stores the search's defaults too, which params.yaml does not show.
        search = detector.search.model_dump()
        made[f"evaluate-{key}"] = digest(_code("evaluate", detector.model), search)
    return made


def training_fingerprint(params: Params, key: str) -> str:
    detector = params.detectors[key]
    flow = params.flow.model_dump() if detector.model.input == "flow" else None
    return digest(_code("train", detector.model), flow, _start(detector))


def classifier_fingerprint(params: Params, key: str) -> str:
    """It has the settings too: DVC would refuse a params.yaml that leaves `classifier` out."""
    detector = params.detectors[key]
    start, settings = _start(detector), detector.classifier
    if not (start or settings):
        return "unused"
    return digest(
        _code("classifier"), settings and settings.model_dump(), detector.model.offsets, start
    )


def _start(detector: DetectorSettings) -> str | None:
    if not detector.starting_model():  # which also says what is wrong with the file
        return None
    return content_digest(filter(None, [detector.train.starting_model]))


def _code(stage: str, *models: ModelSettings) -> str:
    return code_digest(STAGES / f"{stage}.py", families=[model.family for model in models])
