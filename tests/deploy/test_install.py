"""`pip install` of the wheel and of a git URL gives commands that work outside the checkout."""

import json
import os
import shutil
import sys
import tomllib
from pathlib import Path

import pytest

from tests.deploy.programs import ROOT, run

# Keeps git from the user's hooks and signing, and from a repository named in the environment.
ALONE = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A folder with a new virtual environment, and a repository of the work tree as it is."""
    home = tmp_path_factory.mktemp("home")
    run(sys.executable, "-m", "venv", home / "venv")
    run("git", "init", "--bare", home / "rankone.git", env=ALONE)
    git = "git", f"--git-dir={home / 'rankone.git'}", f"--work-tree={ROOT}"
    identity = "-c", "user.name=Test", "-c", "user.email=test@example.invalid"
    run(*git, "add", "--all", env=ALONE)
    run(*git, *identity, "commit", "--message=Snapshot", env=ALONE)
    return home


def wheel(home):
    run("git", "clone", home / "rankone.git", home / "clone")
    run(home / "venv/bin/pip", "wheel", "--no-deps", "--wheel-dir", home / "dist", home / "clone")
    shutil.rmtree(home / "clone")
    (built,) = (home / "dist").glob("rankone-*.whl")
    return built


def git_url(home):
    return f"git+{(home / 'rankone.git').as_uri()}"


# Both go into one environment, so that the second reuses the dependencies and the kernels.
@pytest.mark.parametrize("source", [wheel, git_url])
def test_the_installed_commands_work(home, source):
    def command(name, *words):
        environment = {"RANKONE_CACHE_DIR": str(home / "cache"), "PATH": os.defpath}
        return run(home / "venv/bin" / name, *words, cwd=home, env=environment)

    pip = home / "venv/bin/pip"
    run(pip, "uninstall", "--yes", "rankone")
    run(pip, "install", "--constraint", ROOT / "constraints.txt", source(home))

    assert "--models" in command("rankone-server", "--help")
    assert Path(command("rankone", "load", "--locustfile").strip()).is_relative_to(home)

    (home / "board.txt").write_text("1.\n..\n")
    board = json.loads(command("rankone", "grid", "board.txt", "--mines=1", "--json"))
    assert board["probabilities"] == [pytest.approx([0, 1 / 3]), pytest.approx([1 / 3, 1 / 3])]

    (home / "coin.bif").write_text(
        "network coin {}\nvariable side { type discrete [2] { heads, tails }; }\n"
        "probability (side) { table 0.25, 0.75; }\n"
    )
    coin = json.loads(command("rankone", "infer", "coin.bif", "--json"))
    assert coin["marginals"]["side"] == pytest.approx({"heads": 0.25, "tails": 0.75})

    out = home / source.__name__
    command("rankone", "replay", "--games=1", "--size=6x6", "--out", out)
    assert (out / "replay.png").read_bytes().startswith(b"\x89PNG")


def test_the_client_alone_is_small_and_calls_a_server(tmp_path, target):
    run(sys.executable, "-m", "venv", tmp_path)
    run(tmp_path / "bin/pip", "install", "--constraint", ROOT / "constraints.txt", ROOT / "client")
    installed = run(tmp_path / "bin/pip", "list").lower()
    assert not [name for name in ("numba", "matplotlib", "uvloop") if name in installed]
    words = "infer", "example", "--query=pager", "--json", f"--target={target}"
    assert "pager" in json.loads(run(tmp_path / "bin/rankone", *words, cwd=tmp_path))["marginals"]


@pytest.mark.parametrize(
    "platforms",
    [["win_amd64"], ["musllinux_1_1_x86_64", "musllinux_1_2_x86_64"]],
    ids=["Windows", "musl"],
)
def test_the_clients_dependencies_have_wheels_elsewhere(tmp_path, platforms):
    needs = [
        tomllib.loads(path.read_text())["project"]["dependencies"]
        for path in (ROOT / "client/pyproject.toml", ROOT / "pyproject.toml")
    ]
    assert needs[0] == needs[1][: len(needs[0])]
    options = [f"--platform={platform}" for platform in platforms]
    options += ["--only-binary=:all:", "--dry-run", f"--target={tmp_path}"]
    assert "Would install" in run(sys.executable, "-m", "pip", "install", *options, *needs[0])
