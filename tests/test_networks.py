import pytest
import torch
from helpers import build_detector, model_of
from torch.nn import functional
from torchvision.models.detection import FasterRCNN_ResNet50_FPN_Weights, SSD300_VGG16_Weights

from dronesift.common.errors import DronesiftError
from dronesift.models.card import ModelCard, load_model
from dronesift.models.cost import gflop_per_frame
from dronesift.models.cudm.settings import FramePredictorSettings
from dronesift.models.head import AnchorHead
from dronesift.models.losses import IGNORED, detection_loss, varifocal
from dronesift.models.model import Model
from dronesift.models.weights import ModelFile
from dronesift.models.yolo.blocks import Focus, PyramidPool

SMALL = model_of(width=0.125)


@pytest.mark.parametrize(
    ("backbone", "width", "depth", "classes", "parameters", "gflop"),
    [
        ("yolov5", 0.5, 0.33, 80, 7_276_605, 17.1),
        ("yolov5", 0.75, 0.67, 80, pytest.approx(21.4e6, abs=5e4), 51.3),
        ("yolov5", 1.0, 1.0, 80, pytest.approx(47.0e6, abs=1e5), 115.4),
        ("yolov5", 1.25, 1.33, 80, pytest.approx(87.7e6, abs=1e5), 218.8),
        ("yolov3", 1.0, 1.0, 80, 61_949_149, 155.9),
        ("yolov4", 1.0, 1.0, 80, 64_363_101, 142.3),
        ("yolov4", 1.0, 1.0, 4, 63_953_841, 141.0),
    ],
)
def test_full_size_networks_match_the_published_ones(
    backbone, width, depth, classes, parameters, gflop
):
    settings = model_of(backbone=backbone, width=width, depth=depth)
    with torch.device("meta"):
        assert sum(p.numel() for p in build_detector(settings, classes).parameters()) == parameters
    assert gflop_per_frame(settings, classes, (640, 640))["detector_gflop"] == pytest.approx(
        gflop, rel=0.02
    )


@pytest.mark.parametrize(
    ("settings", "published"),
    [
        ({"backbone": "faster_rcnn", "width": 1, "depth": 1}, FasterRCNN_ResNet50_FPN_Weights),
        ({"backbone": "ssd", "resize": (300, 300)}, SSD300_VGG16_Weights),
    ],
)
def test_full_size_baselines_are_torchvisions(settings, published):
    with torch.device("meta"):
        modules = build_detector(model_of(**settings), 90).modules()
    # Its published ResNet has frozen BatchNorm, which does not count.
    counted = (m for m in modules if not isinstance(m, torch.nn.BatchNorm2d))
    total = sum(p.numel() for module in counted for p in module.parameters(recurse=False))
    assert total == published.COCO_V1.meta["num_params"]


@pytest.mark.parametrize(
    ("backbone", "depth", "classes", "frozen", "parameters"),
    [
        ("efficientdet", 1, 90, (), 3_880_067),
        ("efficientdet", 1.1, 90, (), 6_625_898),
        # MMDetection's count leaves out the first layers, which it does not train.
        ("cascade_rcnn", 1, 80, ("conv1", "bn1", "layer1"), pytest.approx(69.17e6, abs=5e3)),
    ],
)
def test_the_other_baselines_have_the_published_sizes(backbone, depth, classes, frozen, parameters):
    model = model_of(backbone=backbone, width=1, depth=depth, resize=(512, 512))
    with torch.device("meta"):
        named = build_detector(model, classes)
    left_out = tuple(f"network.backbone.body.{name}." for name in frozen)
    counts = [p.numel() for name, p in named.named_parameters() if not name.startswith(left_out)]
    assert sum(counts) == parameters


def test_the_papers_gate_costs_more_than_its_detector():
    settings = model_of(
        backbone="yolov4", width=1, depth=1, resize=(480, 480), predictor=FramePredictorSettings()
    )
    assert gflop_per_frame(settings, 4, (1920, 1080)) == pytest.approx(
        {"gate_gflop": 176, "detector_gflop": 79}, rel=0.06
    )


def test_focus_is_slicing_then_a_3x3_convolution():
    conv, picture = Focus(4)[0], torch.randn(1, 3, 16, 20)
    sliced = functional.conv2d(
        functional.pixel_unshuffle(picture, 2),
        functional.pixel_unshuffle(conv.weight, 2),
        padding=1,
    )
    torch.testing.assert_close(conv(picture), sliced)


def test_pyramid_pooling_has_the_published_kernels():
    x = torch.randn(1, 2, 20, 20)
    assert torch.equal(
        PyramidPool()(x),
        torch.cat([functional.max_pool2d(x, k, 1, k // 2) for k in (1, 5, 9, 13)], 1),
    )


def test_varifocal_by_hand():
    loss = varifocal(torch.zeros(2), torch.tensor([0.0, 0.8]))
    assert loss.tolist() == pytest.approx([0.75 * 0.25 * 0.693147, 0.8 * 0.693147])


def objectness_gradient(targets):
    candidates = build_detector(SMALL, 2)(
        torch.randint(0, 255, (2, 1, 3, 64, 64), dtype=torch.uint8)
    )
    candidates.objectness.retain_grad()
    losses = detection_loss(candidates, torch.tensor(targets).reshape(-1, 7), "varifocal")
    sum(losses.sums.values()).backward()
    return candidates.objectness.grad, candidates.priors


def test_empty_sky_pushes_every_score_down():
    assert (objectness_gradient([])[0] > 0).all()


def test_an_ignored_region_teaches_nothing():
    gradient, priors = objectness_gradient([[1, IGNORED, 0.0, 0, 30, 64, 1]])
    assert not gradient[1, priors[:, 0] < 30].any()
    assert gradient[0].all() and gradient[1, priors[:, 0] > 40].all()


@pytest.mark.parametrize("sides", [[2], [3], [2, 3]])
def test_a_predicted_box_that_has_shrunk_to_nothing_does_not_end_training(sides):
    head = AnchorHead([1], (((10, 10),),), classes=1)
    head.convs[0].bias.data[sides] = -20
    targets = torch.tensor([[0, 0, 100.0, 100, 110, 110, 1]])
    losses = detection_loss(head([torch.zeros(1, 1, 16, 16)]), targets, "varifocal")
    sum(losses.sums.values()).backward()
    assert losses.sums["box"] > 0 and head.convs[0].bias.grad.isfinite().all()


def test_a_target_of_two_pixels_still_gets_an_anchor():
    assert (objectness_gradient([[0, 0, 10.0, 10, 12, 12, 1]])[0][0] < 0).any()


def test_a_saved_model_gives_the_same_answers(tmp_path):
    model = Model(ModelCard(classes=["drone"], model=SMALL)).eval()
    model.stored().save(tmp_path / "m.safetensors")
    window = torch.randint(0, 255, (1, 1, 3, 50, 70), dtype=torch.uint8)
    assert torch.equal(
        Model.of(load_model(tmp_path / "m.safetensors")).detector(window).boxes,
        model.detector(window).boxes,
    )


def test_a_pickle_or_a_newer_model_is_refused(tmp_path):
    torch.save({"weights": torch.zeros(1)}, path := tmp_path / "m.safetensors")
    with pytest.raises(DronesiftError, match="not a dronesift model"):
        load_model(path)
    ModelFile(ModelCard(format_version=99, classes=["drone"], model=SMALL), {}).save(path)
    with pytest.raises(DronesiftError, match="newer dronesift"):
        load_model(path)
