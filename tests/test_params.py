import pytest
from helpers import CHECKOUT
from projects import set_params

from dronesift.common.errors import DronesiftError
from dronesift.project.layout import preset_params
from dronesift.project.params import read_params


def params_file(folder, preset="sample"):
    (folder / "params.yaml").write_text(preset_params(preset, None))
    return folder / "params.yaml"


@pytest.mark.parametrize("preset", ["sample", "cpu", "paper"])
def test_each_preset_has_the_papers_models(preset, tmp_path):
    assert {"single_frame", "multi_frame", "spatiotemporal", "cudm"} <= read_params(
        params_file(tmp_path, preset)
    ).detectors.keys()


def test_the_paper_preset_has_the_papers_settings(tmp_path):
    detectors = read_params(params_file(tmp_path, "paper")).detectors
    model, train = detectors["spatiotemporal"].model, detectors["spatiotemporal"].train
    assert (model.width, model.depth, model.window, model.resize) == (0.5, 0.33, 9, (1920, 1080))
    assert (train.epochs, train.batch, train.learning_rate, train.weight_decay) == (500, 8, 1e-3, 0)
    model, train = detectors["cudm"].model, detectors["cudm"].train
    assert (model.resize, model.predictor.size, model.predictor.channels) == (
        (480, 480),
        (512, 288),
        64,
    )
    assert (train.predictor.steps, train.predictor.learning_rate) == (3000, 2e-4)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"splt": {}}, "splt: unknown key. Did you mean 'split'"),
        ({"sample.synthetic.clip": 3}, "Did you mean 'clips'"),
        (
            {"detectors.cudm.thresholds.gate.hold": 1},
            "gate.hold: unknown key. Did you mean 'hold_s'",
        ),
        ({"detectors.cudm.model.window": 4}, "cudm.model.window: must be odd.*not 4"),
        ({"detectors.cudm.train.crop": 100}, "multiple of 32"),
        ({"detectors.cudm.train.epochs": 3}, "either `steps` or `epochs`"),
        ({"detectors.cudm.train.predictor": None}, "needs both"),
        ({"detectors.multi_frame.model.window": 19}, "guard_frames must be over 19"),
        ({"detectors.single_frame.model": {"backbone": "efficientdet"}}, "on whole frames"),
        ({"detectors.a; rm x": {}}, "should match pattern"),
        ({"data.path": "data/frames"}, "the pipeline writes there"),
    ],
)
def test_a_slip_is_named_with_its_place(changes, message, tmp_path):
    path = params_file(tmp_path)
    set_params(tmp_path, changes)
    with pytest.raises(DronesiftError, match=rf"params\.yaml: .*{message}"):
        read_params(path)


def test_numbers_read_as_dvc_reads_them(tmp_path):
    text = (CHECKOUT / "params.yaml").read_text().replace("min_score: 0.005", "min_score: 1e-3")
    (tmp_path / "params.yaml").write_text("\ufeff" + text, newline="\r\n")
    assert read_params(tmp_path / "params.yaml").predict.min_score == 0.001
