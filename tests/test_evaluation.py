import math

import numpy as np
import pandas as pd
import pytest
from helpers import card_of, detection_table, label_table
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from dronesift.boxes import XYWH
from dronesift.evaluation.detection import SIZES, Scorer
from dronesift.evaluation.evaluate import evaluate, set_id
from dronesift.models.cudm.gate import CudmThresholdSettings, GateThresholds, PsnrDrop, opens
from dronesift.models.thresholds import ThresholdSettings
from dronesift.report.summary import cell

CLASSES = ["bird", "drone"]
BOX = (10, 10, 20, 20)


def crowded_sky(seed):
    rng = np.random.default_rng(seed)
    labels, found = [], []
    for frame in range(30):
        labels.append(("a", frame))
        for _ in range(rng.integers(5)):
            box, label = np.r_[rng.uniform(0, 40, 2), rng.uniform(3, 45, 2)], rng.choice(CLASSES)
            labels.append(("a", frame, label, *box, rng.random() < 0.1))
            for _ in range(rng.integers(4)):
                named = label if rng.random() < 0.8 else rng.choice(CLASSES)
                found.append(("a", frame, named, *box * rng.uniform(0.75, 1.25, 4), rng.random()))
    return detection_table(found), label_table(labels)


def coco_aps(found, labels, iou):
    """(class, size) by pycocotools. Our ignored regions hold for every class."""
    truth = COCO()
    annotations = [
        {
            "image_id": row["frame"],
            "category_id": number,
            "bbox": [row[n] for n in XYWH],
            "area": row["w"] * row["h"],
            "iscrowd": int(row["ignore"]),
        }
        for row in labels.dropna(subset="label").to_dict("records")
        for number, name in enumerate(CLASSES)
        if row["ignore"] or row["label"] == name
    ]
    truth.dataset = {
        "info": {},
        "images": [{"id": frame} for frame in range(30)],
        "categories": [{"id": 0}, {"id": 1}],
        "annotations": [item | {"id": number} for number, item in enumerate(annotations, 1)],
    }
    truth.createIndex()
    results = [
        {
            "image_id": row["frame"],
            "category_id": CLASSES.index(row["label"]),
            "bbox": [row[n] for n in XYWH],
            "score": row["score"],
        }
        for row in found.to_dict("records")
    ]
    judge = COCOeval(truth, truth.loadRes(results), "bbox")
    judge.params.iouThrs, judge.params.maxDets = np.array([iou]), [100]
    judge.params.areaRng = [[0, math.inf], *([low**2, high**2] for low, high in SIZES.values())]
    judge.evaluate()
    judge.accumulate()
    return judge.eval["precision"][0, :, :, :, 0].mean(axis=0)


@given(st.integers(0, 1000))
def test_ap_agrees_with_pycocotools(seed):
    found, labels = crowded_sky(seed)
    scorer = Scorer(found, labels)
    ours, strict, loose = (
        scorer.headline(0.5),
        coco_aps(found, labels, 0.5),
        coco_aps(found, labels, 0.1),
    )
    expected = [strict[1, 0], strict[:, 0].mean(), loose[1, 0], loose[:, 0].mean()]
    assert [ours[name] for name in ("ap", "map", "ap_loose", "map_loose")] == pytest.approx(
        expected, abs=1e-6
    )
    assert [
        -1 if size["ap"] is None else size["ap"] for size in scorer.by_size().values()
    ] == pytest.approx(strict[1, 1:], abs=1e-6)


def test_an_empty_frame_counts_against_and_an_unlabelled_one_does_not():
    labels = label_table([("a", 0, "drone", *BOX), ("a", 1), ("a", 2, "drone", *BOX)])
    found = detection_table([("a", frame, "drone", *BOX, 0.9) for frame in (0, 1, 7, 8)])
    ours = Scorer(found, labels).headline(0.5)
    assert [ours["precision"], ours["recall"], ours["f1"]] == [0.5, 0.5, 0.5]


def test_no_drone_to_find_gives_null_and_finding_none_gives_zero():
    nothing = detection_table([])
    assert set(Scorer(nothing, label_table([("a", 0)])).headline(0.5).values()) == {None}
    assert set(Scorer(nothing, label_table([("a", 0, "drone", *BOX)])).headline(0.5).values()) == {
        0
    }


def test_a_few_flawless_clips_do_not_give_a_sure_interval():
    for clips, low in (3, 0.292), (30, 0.884):  # Clopper and Pearson's, for no failure in so many
        labels = label_table([(str(clip), 0, "drone", 0, 0, 9, 9) for clip in range(clips)])
        interval = Scorer(labels.assign(score=1), labels).intervals()["ap"]
        assert interval == pytest.approx([low, 1], abs=1e-3)
    assert cell(0.996, [0.9951, 0.9999]) == "0.996 [0.99, 1.00]"


def test_intervals_come_from_clips_not_frames():
    labels = label_table([(clip, frame, "drone", *BOX) for clip in "ab" for frame in range(100)])
    found = detection_table([("a", frame, "drone", *BOX, 0.9) for frame in range(100)])
    assert Scorer(found, labels).intervals()["ap"] == [0, 1]


def scored(labels):
    return labels.assign(split=labels["clip"], content=labels["clip"])


def searched(labels, **columns):
    frames = labels[["clip", "frame"]].drop_duplicates()
    return frames.assign(time_s=frames["frame"] / 30, searched=True, scored=True, **columns)


def test_the_threshold_comes_from_validation_alone():
    labels = scored(label_table([(clip, 0, "drone", *BOX) for clip in ("val", "test")]))
    found = detection_table(
        [
            ("val", 0, "drone", *BOX, 0.8),
            ("val", 0, "drone", 90, 90, 5, 5, 0.4),
            ("test", 0, "drone", *BOX, 0.6),
        ]
    )
    _, result = evaluate(found, searched(labels), labels, ThresholdSettings(), card_of())
    assert (
        result.score,
        result.metrics["test"]["recall"],
        result.metrics["test"]["ap"],
    ) == (0.8, 0, 1)


def test_a_drone_in_a_skipped_frame_is_a_miss_and_the_gate_is_paid_for():
    rows = [
        (clip, n, "drone", *BOX) if n >= 90 else (clip, n)
        for clip in ("val", "test")
        for n in range(100)
    ]
    labels = scored(label_table(rows))
    found = detection_table([(*row, 0.9) for row in rows if row[1] >= 90])
    psnr = [40] * 90 + [35] * 10 + [40] * 95 + [35] * 5  # on test, half the flight goes unnoticed
    timeline = searched(labels, psnr=psnr, intensity=0.0, gate_gflop=2.0, detector_gflop=1.0)
    card = card_of(predictor={}).model_copy(update={"normal_losses": {"intensity": [1.0]}})
    thresholds, result = evaluate(found, timeline, labels, CudmThresholdSettings(), card)
    test = result.metrics["test"]
    assert (thresholds.gate.limit_db, test["recall"], test["drone_frames_kept"]) == (
        2.5,
        0.5,
        0.5,
    )
    assert test["workload_reduction"] == 0.9  # five frames to warm up, and five with the drone
    assert test["empty_frames_skipped"] == pytest.approx(85 / 90, abs=1e-4)
    assert test["net_compute_saved"] == pytest.approx(-1.1)


def test_the_gate_opens_on_a_drop_holds_and_opens_on_a_failed_prediction():
    gate = GateThresholds(limit_db=1, loss_limits={"flow": 1}, history_s=60, hold_s=2)
    drop = PsnrDrop(gate.history_s, gate.hold_s)
    scores = [(40, 0)] * 8 + [(38, 0)] + [(40, 0)] * 4 + [(40, 5), (45, 0)]
    opened = [
        opens(gate, drop.update(second, psnr), {"flow": flow})
        for second, (psnr, flow) in enumerate(scores)
    ]
    assert np.flatnonzero(opened).tolist() == [0, 1, 2, 3, 4, 8, 9, 10, 13]


def test_the_set_id_follows_pictures_and_labels_but_not_names():
    labels = scored(label_table([("a", 0, "drone", *BOX), ("a", 1)]))
    assert set_id(labels) == set_id(labels[::-1].assign(clip="renamed"))
    others = [
        labels.assign(x=labels["x"] + 1),
        labels.assign(content="other"),
        labels[:1],
        pd.concat([labels, labels.assign(content="b")]),
    ]
    assert len({set_id(table) for table in [labels, *others]}) == 5
