import pytest


@pytest.fixture
def ask(run_task):
    return lambda text, **options: run_task("taxonomy", text, **options)[0].result
