import runpy

import pytest
from helpers import CHECKOUT
from projects import environment, shell

from dronesift.common.errors import DronesiftError


def test_halmstad_is_fetched_at_its_revision_and_cut_to_the_listed_clips(tmp_path, monkeypatch):
    halmstad = runpy.run_path(str(CHECKOUT / "benchmarks/halmstad.py"))
    monkeypatch.setenv("PATH", environment()["PATH"])
    revision = shell(
        """git init -q upstream; cd upstream; mkdir -p Data/Video_V
        for file in A.mp4 A_LABELS.mat B.mp4; do echo pinned > Data/Video_V/$file; done
        git add .; git commit -qm first; git rev-parse HEAD
        echo later > Data/Video_V/A.mp4; git commit -qam second""",
        tmp_path,
    ).strip()
    source = halmstad["download"](
        "visible", tmp_path / "out/download", (tmp_path / "upstream").as_uri(), revision
    )
    (catalogue := tmp_path / "list.csv").write_text("clip,split\nA,train\n")
    halmstad["gather"](source, catalogue, tmp_path / "clips")
    assert sorted(path.name for path in (tmp_path / "clips").iterdir()) == [
        "A.mp4",
        "A_LABELS.mat",
        "clips.csv",
    ]
    assert (tmp_path / "clips/A.mp4").read_text() == "pinned\n"
    catalogue.write_text("clip,split\nB,train\n")
    with pytest.raises(DronesiftError, match=r"lacks B_LABELS\.mat"):
        halmstad["gather"](source, catalogue, tmp_path / "clips")
