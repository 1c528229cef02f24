"""A pytest plugin for `make test-full`: a skipped test fails the run, unless it only lacks the public test data."""

import pytest

EXCUSE = "shared/data"


def _refuse_skip(report):
    if report.skipped and not hasattr(report, "wasxfail") and EXCUSE not in report.longrepr[2]:
        report.outcome = "failed"
        report.longrepr = f"Nothing may be skipped in this run. {report.longrepr[2]}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _refuse_skip((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _refuse_skip((yield))
