"""`langgraph.json`, in which a LangGraph project lists its graphs, its packages and its variables."""

import ast
import io
from pathlib import Path
from typing import Any

from dotenv import dotenv_values

from covey_agents.loading.sources import LANGGRAPH_FILE, parse_json, read_text
from covey_core.errors import SetupError

_READ = {"graphs", "dependencies", "env"}
_FOR_BUILDING = {
    *("$schema", "python_version", "node_version", "api_version", "base_image", "image_distro", "dockerfile_lines"),
    *("pip_config_file", "pip_installer", "keep_pkg_tools", "source"),
}


def written_agents(path: Path) -> list[dict[str, Any]]:
    """Each graph as the keys of an agent file. Without a description, it has its module's docstring or its name."""
    graphs = _read(path).get("graphs")
    if not (isinstance(graphs, dict) and graphs):
        raise SetupError('it names no graph. Write "graphs": {"NAME": "./file.py:graph"}.')
    agents = []
    for name, written in graphs.items():
        keys = written if isinstance(written, dict) else {"path": written}
        if not (isinstance(keys.get("path"), str) and keys["path"]):
            raise SetupError(f'the graph {name} needs a path, such as "./file.py:graph".')
        file = path.parent / keys["path"].rpartition(":")[0]
        description = keys.get("description") or _summary(file) or name.replace("_", " ")
        agents.append({"name": name, "description": description, "graph": keys["path"]})
    return agents


def ignored_keys(path: Path) -> list[str]:
    """The keys that would change how LangGraph's server runs the graphs, such as `auth` and `store`."""
    return [key for key in _read(path) if key not in _READ | _FOR_BUILDING]


def import_folders(folder: Path) -> list[Path]:
    """Where the local `dependencies` of the project in this folder keep their modules. Covey installs nothing."""
    listed = _project_in(folder).get("dependencies")
    local = [folder / each for each in listed if str(each).startswith(".")] if isinstance(listed, list) else []
    found = []
    for dependency in (each.resolve() for each in local):
        is_package = (dependency / "__init__.py").exists()
        found += [dependency.parent if is_package else dependency, dependency / "src"]
    return [each for each in found if each.is_dir()]


def variables(folder: Path) -> dict[str, str]:
    """The `env` of the project in this folder. Its file may be absent, since such files are seldom committed."""
    env = _project_in(folder).get("env")
    if isinstance(env, str) and (folder / env).is_file():
        env = dotenv_values(stream=io.StringIO(read_text(folder / env)))
    return {name: str(value) for name, value in env.items() if value} if isinstance(env, dict) else {}


def _project_in(folder: Path) -> dict[str, Any]:
    path = folder / LANGGRAPH_FILE
    return _read(path) if path.exists() else {}


def _read(path: Path) -> dict[str, Any]:
    written = parse_json(read_text(path))
    if not isinstance(written, dict):
        raise SetupError('it must be an object with the key "graphs".')
    return written


def _summary(file: Path) -> str:
    """The first paragraph of a module's docstring."""
    try:
        docstring = ast.get_docstring(ast.parse(file.read_bytes())) or ""
    except (OSError, SyntaxError, ValueError):  # Loading the graph reports it.
        return ""
    return " ".join(docstring.partition("\n\n")[0].split())
