"""What a release made public is still there."""

from pathlib import Path

import pytest

from tests.release.surface import surface

RELEASES = sorted(Path(__file__).parent.glob("*.surface.txt"))


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_every_released_route_flag_name_and_key_is_still_there(fleet, release):
    released = set(release.read_text().splitlines())
    assert "POST /v1/tasks takes input" in released
    assert sorted(released - surface(fleet)) == []
