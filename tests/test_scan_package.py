"""packaging/scan, in an environment that has nothing else."""

import subprocess
import tomllib
import urllib.request

import pytest
from helpers import CHECKOUT
from projects import copy_of_checkout, digests, environment, shell
from sites import judge, write_flight

VENV = CHECKOUT / ".venv/scan"


def test_it_asks_for_what_the_full_package_does():
    full, light = (
        tomllib.loads((CHECKOUT / folder / "pyproject.toml").read_text())["project"]
        for folder in (".", "packaging/scan")
    )
    assert set(light["dependencies"]) < set(full["dependencies"])
    assert not [name for name in light["dependencies"] if name.startswith(("torch", "dvc"))]


@pytest.mark.slow
def test_it_scans_reviews_and_learns_with_nowhere_to_write(tmp_path):
    if not VENV.exists():
        pytest.skip("needs the environment that `make test` builds")
    assert sum(path.lstat().st_size for path in VENV.rglob("*")) < 1.2e9
    checkout = copy_of_checkout(tmp_path / "checkout")
    shell("git init -q; git add .; git commit -qm first", checkout)
    pip = "python -m pip {} --quiet --no-index --no-deps --no-build-isolation"
    install = pip.format("install --no-compile")
    from_git = f"'git+{checkout.as_uri()}#subdirectory=packaging/scan'"
    shell(f"{pip.format('wheel')} checkout/packaging/scan", tmp_path)
    shell(f"{install} --target installed dronesift_scan-*.whl", tmp_path)
    shell(f"{install} --target from-git {from_git}; rm -rf checkout", tmp_path)
    installed = tmp_path / "installed"
    assert digests(installed, "dronesift/**/*") == digests(tmp_path / "from-git", "dronesift/**/*")
    # Root may write anywhere, but not where a file is in the way.
    for package in installed.rglob("__init__.py"):
        (package.parent / "__pycache__").touch()
    variables = {"PYTHONPATH": installed} | dict.fromkeys(["HOME", "XDG_CACHE_HOME"], "/dev/null/x")
    program = VENV / "bin/dronesift"

    write_flight(tmp_path / "in/a.mp4")
    assert "1 drone event" in shell(f"{program} scan in --out out", tmp_path, **variables)
    assert not any(installed.rglob("*.nbi"))
    judge(tmp_path / "out", {"a": "drone"})
    assert "Wrote site" in shell(f"{program} learn out --out site", tmp_path, **variables)
    command = [program, "review", tmp_path / "out", "--port", "0"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=environment(**variables)
    ) as server:
        try:
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            assert b"1 drone event" in direct.open(server.stdout.readline().split()[2]).read()
        finally:
            server.kill()
    for other in ("init project", "export --out a.onnx"):
        said = shell(f"{program} {other}", tmp_path, succeeds=False, **variables)
        assert "pip install ." in said and "Traceback" not in said
