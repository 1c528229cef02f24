import ast
import json
import re
import shutil
import subprocess
import sys
import tomllib
from graphlib import TopologicalSorter
from importlib.metadata import packages_distributions

import grimp
import pytest

from tests.fleets import Home
from tests.paths import ROOT


@pytest.mark.full
@pytest.mark.timeout(600)
def test_the_wheel_of_a_git_url_works_outside_the_checkout(tmp_path):
    """It is built from the last commit, and has no extra, so an import that only the test tools satisfy is found."""
    pip, python = [sys.executable, "-m", "pip"], tmp_path / "env/bin/python"
    subprocess.run([*pip, "wheel", "-q", "--no-deps", "-w", tmp_path, f"git+{ROOT.as_uri()}"], check=True)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    wanted = ["-c", ROOT / "constraints.txt", *tmp_path.glob("*.whl")]
    subprocess.run([*pip, "--python", python, "install", "-q", *wanted], check=True)
    [packages] = tmp_path.glob("env/lib/*/site-packages")
    assert (packages / "covey_router/http/console/static/index.html").exists()

    with Home() as home:

        def run(program, *arguments):
            done = subprocess.run([program, *arguments], env=home.env, cwd=home.folder, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
            return done.stdout

        assert run(python, "-c", "import covey_store; print(covey_store.__file__)").startswith(str(packages))
        assert "Nestor notabilis" in run(python.with_name("covey"), "ask", "Kea")
        (home.folder / "in.txt").write_text("Snow Goose\n3 cards on owls\n")
        lines = run(python.with_name("covey"), "batch", "run", "in.txt").splitlines()
        assert [json.loads(line)["task"]["specialist"] for line in lines] == ["taxonomy", "flashcards"]
        checks = json.loads(run(python.with_name("covey"), "doctor", "--json"))["checks"]
        assert {each["part"]: each["state"] for each in checks}["encoder"] == "ok"


@pytest.mark.full
@pytest.mark.timeout(400)
def test_the_demo_answers_with_all_four_specialists_and_its_last_lines_can_be_pasted(tmp_path):
    for folder in ("examples", "docs"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    done = subprocess.run([sys.executable, "examples/demo.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert all(f"│ {name} " in done.stdout for name in ("image", "taxonomy", "research", "judge"))
    for command in done.stdout.splitlines()[-3:-1]:
        assert subprocess.run(command, shell=True, cwd=tmp_path, capture_output=True).returncode == 0, command


def test_every_library_that_the_source_imports_is_declared():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    extras = {name: listed for name, listed in settings["project"]["optional-dependencies"].items() if name != "dev"}
    requirements = [*settings["project"]["dependencies"], *(each for listed in extras.values() for each in listed)]
    declared = {re.match(r"[\w-]+", each)[0] for each in requirements}
    imported = set()
    for package in settings["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]:
        for node in (node for path in (ROOT / package).rglob("*.py") for node in ast.walk(ast.parse(path.read_text()))):
            if isinstance(node, ast.Import):
                imported |= {each.name.partition(".")[0] for each in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module.partition(".")[0])
    libraries = {name for name in imported - sys.stdlib_module_names if not name.startswith("covey")}
    providers = packages_distributions()
    provided_by = {name: {each.lower().replace("_", "-") for each in providers[name]} for name in libraries}
    assert sorted(name for name in libraries if not provided_by[name] & declared) == []


def test_no_modules_import_each_other_in_a_circle():
    """Imports inside functions, and those for type checking, count too."""
    packages = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["root_packages"]
    graph = grimp.build_graph(*packages, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert set(TopologicalSorter(imports).static_order()) == graph.modules


def test_help_imports_nothing_heavy():
    code = "import sys, covey.cli; covey.cli.create_app(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"pydantic", "sqlalchemy", "celery", "numpy", "httpx", "langchain_core"} & set(loaded)
