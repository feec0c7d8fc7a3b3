"""The pytest plugin. Without --vramprof, it only declares its options and markers."""

from __future__ import annotations

from collections.abc import Generator

import pytest

from ._start import output_folder, start_under_vramprof

PEAK_LIMIT = "vramprof_peak_limit"
ALLOW_LEAK = "vramprof_allow_leak"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("vramprof", "GPU memory")
    group.addoption(
        "--vramprof",
        action="store_true",
        help="run the tests under vramprof, and fail those that leave GPU memory behind",
    )
    group.addoption(
        "--vramprof-output",
        metavar="DIR",
        help="write the profiles and the report to DIR, and not into .vramprof/",
    )


# This comes before pytest captures the output, and before conftest.py imports a framework.
@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, None, None]:
    options = early_config.known_args_namespace
    if options.vramprof and not options.help and not options.version:
        start_under_vramprof(early_config)
    yield


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        f"{PEAK_LIMIT}(size): with --vramprof, fail if the test has more GPU memory in use "
        "than size, such as '512 MiB'",
    )
    config.addinivalue_line(
        "markers", f"{ALLOW_LEAK}(reason): with --vramprof, let the test leave GPU memory behind"
    )
    if not config.getoption("vramprof") or config.getoption("help"):
        return
    # pytest loads this module in every run, so only a run with the option may depend on these.
    from ._checks import Checks
    from ._table import Table

    config.pluginmanager.register(Checks(config), "vramprof-checks")
    config.pluginmanager.register(Table(output_folder()), "vramprof-table")
