"""Fine-tune a track classifier: its last layer learns from a user's clips, as in `learn`."""

import numpy as np

from dronesift.boxes import Array
from dronesift.classes import TARGET
from dronesift.common.errors import DronesiftError
from dronesift.events.settings import EventSettings
from dronesift.models.onnx_runtime import onnx_network
from dronesift.models.weights import ModelFile, TrainingCard
from dronesift.tracking.adaptation import Adapter, Examples
from dronesift.training.bursts import BurstSource
from dronesift.training.footage import Footage
from dronesift.training.settings import ClassifierSettings

SAMPLING = ClassifierSettings(
    steps=1, samples=3000, rendered_share=0, camera_share=0.2, clutter_share=0.4
)
UNHEARD_OF = -8  # the log odds against clutter with which a new class starts


def tune_classifier(
    training: Footage, start: ModelFile[TrainingCard], settings: ClassifierSettings | None
) -> dict[str, Array]:
    """The features stay as they are, so the reference tracks that it rehearses stay true."""
    if not start.classifier:
        return {}
    if "reference" not in start.classifier:
        raise DronesiftError("params.yaml: the `pretrained` model has nothing to rehearse.")
    tensors, classes = _with_classes(start, training.classes), training.classes
    count = min(SAMPLING.samples, (settings or SAMPLING).samples)
    reach_s = start.card.model.offsets[-1] * training.frame_step_s
    bursts, numbers, _ = BurstSource(training, classes, reach_s, SAMPLING).draw_many(count)
    network = onnx_network(tensors["onnx"].tobytes())
    features = np.concatenate([network(part) for part in np.array_split(bursts, -(-count // 100))])
    even_odds = np.zeros((len(features), 2 * len(classes)))
    site = Examples(np.hstack([features, even_odds]), numbers, np.arange(len(numbers)))
    adapter = Adapter(tensors, classes.index(TARGET), EventSettings().unknown_chance)
    return tensors | {"head": adapter.adapted(site)[0]}


def _with_classes(start: ModelFile[TrainingCard], classes: list[str]) -> dict[str, Array]:
    """They include all of its own. What `learn` has taught it becomes part of what it knows."""
    head = start.classifier["head"]
    places = np.array([*map(classes.index, start.card.classes), len(classes)])
    wider = np.tile(head[-1], (len(classes) + 1, 1))
    wider[:, -1] += UNHEARD_OF
    wider[places] = head
    kept = {
        n: t for n, t in start.classifier.items() if not n.startswith(("taught", "trained_head"))
    }
    return kept | {
        "head": wider,
        "reference_classes": places[kept["reference_classes"]].astype(np.int16),
    }
