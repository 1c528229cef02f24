import pytest

from tests.graphs.runner import Graphs


@pytest.fixture
def graphs(bench, scripted, configure, write_agent):
    configure(COVEY_MODEL=None)
    return Graphs(bench, write_agent)
