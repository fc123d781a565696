import os
import subprocess
import sys

import pytest
import torch
from helpers import TINY_SAMPLE, store_every_frame
from hypothesis import settings

from dronesift.dataset.flow_shards import extract_flow
from dronesift.dataset.labelling import label_dataset
from dronesift.flow.settings import FlowSettings
from dronesift.labels.settings import LabelSettings
from dronesift.simulation.sample import write_sample

os.environ.update(
    DVC_NO_ANALYTICS="1",
    DVC_STUDIO_OFFLINE="1",
    DVC_TEST="1",  # no update check
    AWS_EC2_METADATA_DISABLED="true",
    AWS_ACCESS_KEY_ID="test",
    AWS_SECRET_ACCESS_KEY="test",
    AWS_DEFAULT_REGION="us-east-1",
    GIT_AUTHOR_NAME="test",
    GIT_AUTHOR_EMAIL="test@example.invalid",
    GIT_COMMITTER_NAME="test",
    GIT_COMMITTER_EMAIL="test@example.invalid",
    ORT_DISABLE_TELEMETRY="1",
    # pytest-xdist already fills the cores.
    DRONESIFT_WORKERS="1",
    OMP_NUM_THREADS="1",
)
GPUS = os.environ.get("CUDA_VISIBLE_DEVICES", "0")
os.environ["CUDA_VISIBLE_DEVICES"] = ""  # only the tests marked `cuda` see one
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _seeded_weights():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def footage(tmp_path_factory):
    """A dataset folder of small synthetic clips. Copy it before changing it."""
    folder = tmp_path_factory.mktemp("footage")
    write_sample(folder, TINY_SAMPLE)
    return folder


@pytest.fixture(scope="session")
def prepared(footage, tmp_path_factory):
    """The frame shards' folder, the flow shards' folder and the label table of `footage`."""
    folder = tmp_path_factory.mktemp("prepared")
    store_every_frame(footage, folder)
    extract_flow(folder / "frames", folder / "flow", FlowSettings())
    return (
        folder / "frames",
        folder / "flow",
        label_dataset(footage, folder / "info", LabelSettings()),
    )


@pytest.fixture(scope="session")
def gpus():
    """The CUDA_VISIBLE_DEVICES that lets a subprocess see the GPU."""
    probe = [sys.executable, "-c", "import torch; exit(not torch.cuda.is_available())"]
    if subprocess.run(probe, env=os.environ | {"CUDA_VISIBLE_DEVICES": GPUS}).returncode:
        pytest.skip("needs a GPU")
    return GPUS
