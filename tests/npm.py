"""Programs from npm that the tests marked `full` use. They are installed into the user's cache on first use."""

import os
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path


def installed(name, packages):
    """The `node_modules` folder that has these packages, which are given with their versions."""
    assert shutil.which("npm"), "the tests marked `full` need Node.js 20 or newer, with npm"
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "covey-ci"
    folder = cache / "-".join([name, *packages.values()])
    if not folder.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as staging:
            pinned = [f"{package}@{version}" for package, version in packages.items()]
            options = ["--prefix", f"{staging}/new", "--ignore-scripts", "--no-package-lock", "--no-audit", "--no-fund"]
            subprocess.run(["npm", "install", *options, *pinned], check=True, timeout=300)
            with suppress(OSError):  # Another process of the test run was quicker.
                Path(staging, "new").rename(folder)
    return folder / "node_modules"
