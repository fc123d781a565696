"""An edit redoes the work that it can change, and no other."""

from importlib.metadata import version
from itertools import product

import grimp
import pytest
from helpers import CHECKOUT, cli, plain_video
from projects import copy_of_checkout, shell, shrink, stages_run
from ruamel.yaml import YAML

from dronesift.common.errors import DronesiftError
from dronesift.common.fingerprint import PACKAGE, dependencies
from dronesift.project.fingerprints import SHARED_STAGES
from dronesift.project.layout import preset_detectors, preset_params


def stages_that_depend_on(file, params):
    """As `fingerprints` names them."""
    scripts = {
        name: (CHECKOUT / f"stages/{name}.py", [])
        for name in (*SHARED_STAGES, "flow", "classifier")
    }
    for key, stage in product(params, ("train", "predict", "evaluate")):
        scripts[f"{stage}-{key}"] = CHECKOUT / f"stages/{stage}.py", [params[key].model.family]
    return {
        name
        for name, (script, families) in scripts.items()
        if PACKAGE / file in dependencies(script, families=families)
    }


@pytest.mark.parametrize(
    ("file", "stages"),
    [
        ("tracking/tracker.py", "predict-sift predict-cudm evaluate-sift evaluate-cudm report"),
        ("tracking/settings.py", "predict-sift predict-cudm evaluate-sift evaluate-cudm report"),
        ("models/sift/gate.py", "predict-sift"),
        ("models/cudm/frame_predictor.py", "train-cudm predict-cudm"),
        ("training/loop.py", "train-sift train-cudm classifier"),
        ("labels/formats/cvat.py", "labels"),
        ("report/pages/models.html", "report"),
        ("archive/publish.py", ""),
    ],
)
def test_a_file_matters_to_the_stages_that_run_it(file, stages):
    detectors = {key: preset_detectors("cpu")[key] for key in ("sift", "cudm")}
    assert stages_that_depend_on(file, detectors) == set(stages.split())


@pytest.mark.parametrize("module", ["archive.search", "training.train", "dataset.labelling"])
def test_it_follows_the_imports_that_grimp_does(module):
    graph = grimp.build_graph("dronesift", cache_dir=None, exclude_type_checking_imports=True)
    module = f"dronesift.{module}"
    ours = {
        ".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
        for file in dependencies(module)
    }
    assert ours == {module, *graph.find_upstream_modules(module)}


def test_each_stage_depends_on_its_own_fingerprint():
    stages = YAML(typ="safe").load(CHECKOUT / "dvc.yaml")["stages"]
    for name, stage in list(stages.items())[1:]:
        own = f"data/fingerprints/{name}" + "-${key}" * (stage.get("foreach") == "${detectors}")
        assert own in stage.get("do", stage)["deps"]


@pytest.mark.slow
def test_an_upgrade_reruns_only_what_its_code_can_change(footage, tmp_path):
    package = copy_of_checkout(tmp_path / "installed") / "src"
    project = tmp_path / "site"

    def run(command, folder=project):
        return shell(command, folder, PYTHONPATH=package)

    run(f"dronesift init site --data {footage} --models cudm", tmp_path)
    shrink(project, "cudm")
    plain_video(tmp_path / "a.mp4", size=(64, 64))
    scan = "dronesift scan ../a.mp4 --out ../found"
    assert "flow shards computed: 0" in run(f"dvc repro; {scan}; git add .; git commit -qm first")

    def upgraded(file):
        with (package / "dronesift" / file).open("a") as source:
            source.write("# mended\n")
        return run(f"dronesift upgrade; dvc repro; {scan}")

    said = upgraded("tracking/tracker.py")
    assert stages_run(said) == {"fingerprint", "predict@cudm", "evaluate@cudm", "report"}
    assert "Files searched in this run: 1" in said
    said = upgraded("archive/publish.py")
    assert stages_run(said) == {"fingerprint"} and "Files searched in this run: 0" in said


def test_only_the_models_that_are_asked_for(tmp_path):
    assert list(YAML().load(preset_params("cpu", None, ["sift", "cudm"]))["detectors"]) == [
        "cudm",
        "sift",
    ]
    with pytest.raises(DronesiftError, match=r"no 'yolo'\. Choose from single_frame"):
        cli("init", tmp_path, "--models", "sift, yolo")
    assert not any(tmp_path.iterdir())


def test_the_version_is_the_packages():
    assert cli("--version").stdout.split()[1] == version("dronesift")
