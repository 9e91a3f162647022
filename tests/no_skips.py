"""`--no-skips`: where everything should be installed, a skipped test is a test that was lost."""

import pytest


def pytest_addoption(parser):
    parser.addoption(
        "--no-skips", action="store_true", help="Fail a skipped test, unless marked may_skip."
    )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _fail_if_skipped((yield), item)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _fail_if_skipped((yield), collector)


def _fail_if_skipped(report, node):
    is_expected = hasattr(report, "wasxfail") or node.get_closest_marker("may_skip")
    if report.skipped and node.config.getoption("no_skips") and not is_expected:
        report.outcome, report.longrepr = "failed", f"Unexpected skip. {report.longrepr[2]}"
    return report
