import json
import shutil
import site
import sys

import pandas as pd
import pytest
from helpers import CHECKOUT
from projects import copy_of_checkout, digests, set_params, shell, shrink, stages_run, tiny_project

from dronesift.common.errors import DronesiftError
from dronesift.project.layout import cached_outputs, init_project, upgrade_project
from dronesift.report.headline import SYNTHETIC

pytestmark = pytest.mark.slow


def test_the_checkout_reruns_only_what_a_change_touches(tmp_path):
    checkout = copy_of_checkout(tmp_path / "checkout")
    shrink(checkout, "spatiotemporal", "cudm")
    set_params(checkout, {"sample.synthetic": {"clips": 4, "frames": 40, "size": [96, 64]}})
    said = shell("git init -q; dvc init -q; dvc repro; git add .; git commit -qm first", checkout)
    assert "is empty" not in said
    assert json.loads(shell("dvc status --json", checkout)) == {}
    metrics = json.loads((checkout / "metrics/cudm.json").read_text())
    assert {"ap", "map_loose", "workload_reduction", "net_compute_saved"} <= metrics[
        "val"
    ].keys() & metrics["test"].keys()
    columns = pd.read_parquet(checkout / "data/predictions/cudm.parquet").columns
    assert list(columns[:9]) == ["clip", "frame", "time_s", "label", "score", "x", "y", "w", "h"]
    assert "false_alarms_per_hour_upper" in metrics["test"]
    assert "spatiotemporal" in (checkout / "metrics/report.html").read_text()
    tables = shell("dronesift tables --seconds 0.1", checkout)
    assert (
        "| `spatiotemporal` | YOLOv5 (width 0.125, depth 0.33) + multiple frames + flow |" in tables
    )
    assert f"| {metrics['test']['map']:.3f} |" in tables and "Amount of data" in tables
    plots = json.loads(shell("dvc plots show --json", checkout))
    assert "errors" not in plots
    assert {
        "plots/pr/cudm.csv",
        "plots/training/cudm.csv",
        "plots/psnr.csv",
        "plots/pictures/optical flow.png",
    } <= plots["data"].keys()

    set_params(
        checkout,
        {
            "detectors.cudm.thresholds.gate": {"limit_db": 100, "loss_quantile": 1},
            "detectors.spatiotemporal.train.steps": 5,
        },
    )
    retrained = {f"{stage}@spatiotemporal" for stage in ("train", "predict", "evaluate")}
    assert stages_run(shell("dvc repro", checkout)) == retrained | {
        "fingerprint",
        "evaluate@cudm",
        "report",
    }
    assert "test.workload_reduction" in shell("dvc metrics diff", checkout)
    assert SYNTHETIC in (checkout / "metrics/summary.md").read_text()


def test_a_queued_experiment_runs_the_source_that_was_queued(tmp_path):
    checkout = copy_of_checkout(tmp_path / "checkout")
    source = checkout / "src/dronesift/project/stage.py"
    shell("git init -q; dvc init -q; git add .; git commit -qm first", checkout)
    source.write_text(f"{source.read_text()}\nPath('{tmp_path}/queued').touch()\n")
    shell("dvc exp run --queue fingerprint; git checkout src; dvc exp run --run-all", checkout)
    assert (tmp_path / "queued").exists()


def test_an_installed_package_makes_a_working_project_in_a_path_with_spaces(footage, tmp_path):
    checkout = copy_of_checkout(tmp_path / "checkout")
    shell("git init -q; git add .; git commit -qm first", checkout)
    # The new environment borrows the dependencies, which are gigabytes, but not this checkout.
    shell(f'"{sys.executable}" -m venv --without-pip "an env"', tmp_path)
    (packages,) = (tmp_path / "an env").glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    shell("python -m hatchling build -t wheel", checkout)
    shutil.copytree(footage, tmp_path / "my footage")
    activate = '. "an env/bin/activate"'
    install = "python -m pip install --no-index --no-deps --no-build-isolation --ignore-installed"
    install += " --no-compile"
    shell(f"{install} --target from-git git+{checkout.as_uri()}", tmp_path)
    shell(f"{activate}; {install} checkout/dist/*.whl; rm -rf checkout", tmp_path)
    assert digests(tmp_path / "from-git", "dronesift/**/*") == digests(packages, "dronesift/**/*")
    shell(f'{activate}; dronesift init "my site" --data "my footage"', tmp_path)
    assert (packages / "dronesift/project/template/dvc.yaml").exists()
    shrink(tmp_path / "my site", "sift")  # fine-tuned, so the package must hold the shipped model
    shell(f'{activate}; cd "my site"; dvc repro', tmp_path)
    assert (tmp_path / "my site/metrics/report.html").exists()
    for model in ("", '--model "my site/models/sift.safetensors"'):
        said = shell(f'{activate}; dronesift scan "my footage" --out found {model}', tmp_path)
        assert "Complete" in said and "in this run: 5" in said
    assert any(packages.rglob("*.nbi"))  # the kernels are compiled once


def test_git_takes_no_footage_after_a_run_that_failed(footage, tmp_path):
    project = tiny_project(tmp_path, footage, "cudm")
    (project / ".gitignore").write_text("mine")  # as in an older project
    assert upgrade_project(project) == [".gitignore"] and not upgrade_project(project)
    assert (project / ".gitignore").read_text().startswith("mine\n")
    (project / "stages/flow.py").write_text("exit(1)")
    shell("dvc repro", project, succeeds=False)
    assert list(project.glob("data/frames/*.npz"))
    added = shell("git add .; git ls-files", project).split()
    assert "splits.csv" in added and not [name for name in added if name.startswith("data/")]
    assert set(cached_outputs()) <= set((CHECKOUT / ".gitignore").read_text().split())


def test_a_slip_in_the_last_params_stops_the_first_stage(footage, tmp_path):
    project = tiny_project(tmp_path, footage, "cudm")
    set_params(project, {"detectors.cudm.train.predictor.learning_rat": 1})
    output = shell("dvc repro", project, succeeds=False)
    assert stages_run(output) == {"fingerprint"}
    assert "predictor.learning_rat: unknown key. Did you mean 'learning_rate'?" in output
    assert "Traceback" not in output


def test_a_project_pinned_to_other_code_refuses_until_upgraded(footage, tmp_path):
    project = tiny_project(tmp_path, footage, "cudm")
    fresh = digests(project, "*", "stages/*")
    (project / "dronesift.lock").write_text("dronesift 0.0.1 code 0\n")
    (project / "stages/flow.py").write_text("# ours\n")
    assert "dronesift upgrade" in shell("python stages/frames.py", project, succeeds=False)
    with pytest.raises(DronesiftError, match=r"flow\.py: has changes"):
        upgrade_project(project)
    shell("git add .; git commit -qm first", project)
    assert upgrade_project(project) == ["stages/flow.py", "dronesift.lock"]
    assert digests(project, "*", "stages/*") == fresh


@pytest.mark.parametrize("footage_in", ["data/frames", "data", "."])
def test_init_keeps_footage_out_of_what_the_pipeline_deletes(footage_in, footage, tmp_path):
    shutil.copytree(footage, tmp_path / footage_in, dirs_exist_ok=True)
    with pytest.raises(DronesiftError, match="would write there"):
        init_project(tmp_path, tmp_path / footage_in, "cpu")
    assert not (tmp_path / "dvc.yaml").exists()


def test_init_overwrites_nothing(tmp_path):
    (tmp_path / "params.yaml").write_text("mine")
    with pytest.raises(DronesiftError, match="already there"):
        init_project(tmp_path, None, "sample")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_help_check_and_evaluation_start_without_torch(footage, tmp_path):
    script = (
        "import sys, runpy; from dronesift.cli.main import app; "
        f"runpy.run_path('{CHECKOUT}/stages/evaluate.py'); app(['--help'], standalone_mode=False); "
        f"app(['check', '{footage}/synthetic_000.mp4'], standalone_mode=False); print('torch' in "
        "sys.modules)"
    )
    assert shell(f'python -c "{script}"', tmp_path).splitlines()[-1] == "False"
