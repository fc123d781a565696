import numpy as np
import pytest
import torch
from helpers import build_detector, model_of
from torchvision.ops import box_iou

from dronesift.common.errors import DronesiftError
from dronesift.flow.lucas_kanade import grey, quantised_flow
from dronesift.flow.settings import FlowSettings
from dronesift.models.cudm.frame_predictor import FramePredictor, prediction_errors
from dronesift.models.cudm.settings import FramePredictorSettings
from dronesift.models.cudm.train import PredictorBatches, predictor_objective
from dronesift.models.detector import select
from dronesift.models.settings import Schedule, TrainSettings
from dronesift.training.augment import mirror, reverse_time
from dronesift.training.checkpoints import Checkpoint, checkpoints
from dronesift.training.dataloader import finished_on_device, load_batches
from dronesift.training.footage import Footage
from dronesift.training.loop import Objective, accumulate_gradients, fit
from dronesift.training.sampling import DetectorBatches
from dronesift.training.train import train_model

MODELS = {
    "single_frame": model_of(width=0.125),
    "multi_frame": model_of(width=0.125, window=9),
    "spatiotemporal": model_of(width=0.125, window=9, input="flow"),
    "sift": model_of(backbone="sift", width=0.5, taps=(2, 8)),
    "cudm": model_of(backbone="yolov4", width=0.125, depth=0.1),
}
PREDICTOR = FramePredictorSettings(channels=4, size=(96, 64))


@pytest.fixture(scope="module")
def training(prepared):
    frames, flow, labels = prepared
    return Footage(labels, frames, flow)


def stuck(batches):
    """The same few crops at every step."""
    drawn = batches.batch(0)
    batches.batch = lambda *_: drawn
    return batches


def detector_batches(footage, model, **train):
    return DetectorBatches(footage, model, TrainSettings(**{"steps": 1} | train), FlowSettings())


@pytest.mark.parametrize("key", MODELS)
@pytest.mark.slow
def test_each_detector_can_overfit_a_few_crops(key, training, tmp_path):
    torch.manual_seed(0)
    loss = "bce" if key in ("cudm", "sift") else "varifocal"
    schedule = {"steps": 150, "batch": 4, "learning_rate": 0.005, "decay": "cosine"}
    batches = stuck(
        detector_batches(training, MODELS[key], crop=64, background_share=0, **schedule)
    )
    detector = build_detector(MODELS[key], 2)
    fit(
        Objective(detector, lambda b: detector.losses(*b, loss)),
        batches,
        Checkpoint(tmp_path / "c"),
        key,
    )
    pictures, targets = batches.batch(0)
    candidates = detector.train()(pictures)  # four crops are too few for running statistics
    assert (targets[:, 1] >= 0).sum() >= 3
    for item, label, *box, _ in targets[targets[:, 1] >= 0].tolist():
        boxes, _, classes = select(candidates, int(item), 0.1, 0.3)
        assert box_iou(boxes[classes.argmax(1) == label][:1], torch.tensor([box])).item() > 0.5


@pytest.mark.slow
@pytest.mark.parametrize("gradient", ["spatial", "temporal"])
def test_the_predictor_can_overfit_a_few_frames(gradient, training, tmp_path):
    torch.manual_seed(0)
    predictor = FramePredictor(PREDICTOR.model_copy(update={"gradient": gradient, "channels": 8}))
    batches = stuck(
        PredictorBatches(
            training, PREDICTOR, Schedule(steps=120, batch=2, crop=64, learning_rate=0.003)
        )
    )
    before = prediction_errors(predictor, batches.batch(0).pictures)["intensity"].mean()

    fit(predictor_objective(predictor), batches, Checkpoint(tmp_path / "c"), "predictor")
    assert prediction_errors(predictor, batches.batch(0).pictures)["intensity"].mean() < before / 5


@pytest.mark.parametrize("change", [mirror, reverse_time])
def test_changed_flow_is_the_flow_of_the_changed_frames(change, training):
    batches = detector_batches(training, MODELS["spatiotemporal"])
    labelled, _ = training.any_object(np.random.default_rng(0))
    window = change(batches.window(labelled, (0, 0, 96, 64)))
    greys = [grey(frame) for frame in window.frames.numpy()]
    assert window.flows.any()
    assert np.array_equal(
        window.flows, [quantised_flow(greys[n], greys[n + 1], FlowSettings()) for n in range(8)]
    )


@pytest.mark.parametrize("geometry", [{"crop": 64}, {"resize": (192, 96)}])
def test_boxes_follow_the_picture(geometry, prepared):
    frames, _, labels = prepared
    dark_drone = labels[
        (labels["clip"] == "synthetic_000") & (labels["label"] == "drone") & (labels["h"] > 5.9)
    ]
    model = model_of(resize=geometry.get("resize"))
    train = {"batch": 24, "crop": geometry.get("crop"), "colour_jitter": 0, "background_share": 0}
    pictures, targets = detector_batches(Footage(dark_drone, frames), model, **train).batch(0)
    assert len(targets) == 24
    for item, _, left, top, right, bottom, _ in targets.tolist():
        assert (
            pictures[int(item), 0, 2, int((top + bottom) / 2), int((left + right) / 2)] < 150
        )  # the sky is over 190


def test_the_predictor_never_sees_a_drone(prepared):
    frames, _, labels = prepared
    flying = Footage(labels[labels["label"] == "drone"], frames)
    with pytest.raises(DronesiftError, match="no drone-free frames"):
        PredictorBatches(flying, PREDICTOR, Schedule(steps=1)).batch(0)


def test_no_drone_to_train_on_points_to_the_class_map(prepared):
    frames, _, labels = prepared
    with pytest.raises(DronesiftError, match=r"\['bird', 'uav'\].*labels\.classes"):
        Footage(labels.replace({"label": {"drone": "uav"}}), frames)


def test_a_seeded_run_repeats_and_another_seed_differs(training, tmp_path):
    def weights(name, seed):
        train = TrainSettings(steps=3, batch=2, crop=64, seed=seed)
        model, _ = train_model(
            training, MODELS["spatiotemporal"], train, FlowSettings(), tmp_path / name
        )
        return torch.cat([torch.tensor(w).flatten() for w in model.weights.values()])

    assert torch.equal(first := weights("a", 0), weights("b", 0))
    assert not torch.equal(first, weights("c", 1))


def test_a_checkpoint_is_found_again_only_by_the_same_run(tmp_path):
    def interrupted(*depends_on):
        with pytest.raises(KeyboardInterrupt), checkpoints(tmp_path / "key", *depends_on) as folder:
            found = (folder / "state").exists()
            (folder / "state").touch()
            raise KeyboardInterrupt
        return found

    assert [interrupted("labels", 1), interrupted("labels", 1), interrupted("labels", 2)] == [
        False,
        True,
        False,
    ]
    with checkpoints(tmp_path / "key", "labels", 2):
        pass
    assert not (tmp_path / "key").exists()


def test_pieces_of_a_batch_add_up_to_its_gradients(training):
    batches = detector_batches(training, MODELS["single_frame"], batch=5, crop=64)
    detector = build_detector(MODELS["single_frame"], 2).eval()  # BatchNorm sees a piece at a time

    def gradients(*pieces):
        objective = Objective(detector, None)
        objective.forward = lambda batch: detector.losses(*batch, "bce")  # in float32
        loss = accumulate_gradients(objective, [batches.batch(0, piece) for piece in pieces])
        return loss, torch.cat([p.grad.flatten() for p in detector.parameters()])

    torch.testing.assert_close(gradients([0, 1], [2, 3, 4]), gradients([0, 1, 2, 3, 4]))


def test_finishing_on_the_device_gives_the_loaders_batches_from_any_step(training):
    model = model_of(window=3, input="flow", resize=(64, 64))
    batches = detector_batches(training, model, steps=7, batch=3, echo=3)
    arguments = batches, range(2, 7), [[0, 1], [2]], torch.device("cpu")
    loaded = list(load_batches(*arguments))
    torch.testing.assert_close(list(finished_on_device(*arguments)), loaded, rtol=0, atol=0)
    read = [batches.read(step, 0).frames for step in (2, 3, 5)]
    assert torch.equal(read[1], read[2]) and not torch.equal(read[0], read[1])
    assert not torch.equal(loaded[1][0].pictures, loaded[3][0].pictures)  # each echo differs


def test_out_of_memory_names_the_param_to_change(training, tmp_path):
    def losses(batch):
        raise torch.OutOfMemoryError

    batches = detector_batches(training, MODELS["sift"], crop=64)
    with pytest.raises(DronesiftError, match=r"raise train\.accumulate or lower train\.batch"):
        fit(Objective(torch.nn.Linear(1, 1), losses), batches, Checkpoint(tmp_path / "c"), "train")


def test_a_clip_is_drawn_as_often_as_its_weight_says(prepared):
    frames, _, labels = prepared
    labels = labels[labels["clip"].isin(["synthetic_000", "synthetic_001"])]
    weights = labels["clip"].map({"synthetic_000": 3, "synthetic_001": 1})
    footage, rng = Footage(labels.assign(train_weight=weights), frames), np.random.default_rng(0)
    boxes = weights[labels["label"].notna()]
    for draw, share in (
        (footage.any_frame, 0.75),
        (lambda r: footage.any_object(r)[0], boxes[boxes == 3].sum() / boxes.sum()),
    ):
        heavy = [draw(rng).clip == "synthetic_000" for _ in range(2000)]
        assert np.mean(heavy) == pytest.approx(share, abs=0.03)
