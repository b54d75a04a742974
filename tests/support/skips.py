"""A pytest plugin for what a run leaves out: `--quick`, `--no-skips`, and a closing list of skipped tests."""

import pytest


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="leave out tests marked slow")
    parser.addoption("--no-skips", action="store_true", help="count a skipped test as a failure")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--quick"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    return _judged((yield), item.config)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report(collector):
    return _judged((yield), collector.config)


def pytest_terminal_summary(terminalreporter):
    if skipped := terminalreporter.stats.get("skipped"):
        terminalreporter.section("not tested on this machine", yellow=True)
        for report in skipped:
            terminalreporter.line(f"{report.nodeid}: {_reason(report)}")


def _judged(report, config):
    if report.skipped and not hasattr(report, "wasxfail") and config.getoption("--no-skips"):
        report.outcome = "failed"
        report.longrepr = f"Skipped under --no-skips: {_reason(report)}"
    return report


def _reason(report):
    _path, _line, reason = report.longrepr
    return reason.removeprefix("Skipped: ")
