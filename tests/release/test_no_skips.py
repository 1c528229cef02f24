import subprocess
import sys

import pytest

from tests.paths import ROOT


@pytest.mark.parametrize(
    ("source", "passes"),
    [
        ("def test_it(): pytest.skip('../shared/data is absent')", True),
        ("def test_it(): pytest.skip('no browser')", False),
        ("pytest.importorskip('no_such_module')", False),
    ],
)
def test_only_absent_public_data_excuses_a_skip(tmp_path, source, passes):
    (tmp_path / "test_it.py").write_text(f"import pytest\n{source}\ndef test_other(): assert pytest")
    command = [sys.executable, "-m", "pytest", "--disable-plugin-autoload", "-p", "tests.no_skips", tmp_path]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode == 0, "Nothing may be skipped" not in done.stdout) == (passes, passes), done.stdout
