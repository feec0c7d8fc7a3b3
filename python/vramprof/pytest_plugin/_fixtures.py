"""Keeps the fixtures that outlive a test out of that test's figures."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any

import pytest

from .. import _control
from .._ranges import named_range


class WideFixtures:
    """The hooks for fixtures of a wider scope than function.

    A test is only the first or the last to need such a fixture, so its setup and its teardown do
    not count. This class knows objects only by their IDs, so that it holds none of them.
    """

    def __init__(self) -> None:
        self._item: pytest.Item | None = None  # the test that is running
        self._at_work: set[int] = set()  # the fixtures that are being set up or torn down
        self._ended: set[int] = set()  # since the test began
        self._values: dict[int, set[int]] = {}  # what each fixture has made

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(
        self, fixturedef: pytest.FixtureDef[Any]
    ) -> Generator[None, Any, None]:
        if fixturedef.scope == "function":
            yield
            return
        key, before = id(fixturedef), self._attributes()
        self._ended.discard(key)
        self._pause(key)
        with named_range(f"fixture {fixturedef.argname}", exact=True):
            outcome = yield
        self._resume(key)
        # setUpClass and setup_module are fixtures that set attributes, and return nothing.
        self._values[key] = {value for _, value in self._attributes() - before}
        if outcome.excinfo is None:
            self._values[key].add(id(outcome.get_result()))
        # The finalizer that is added last runs first.
        fixturedef.addfinalizer(lambda: self._pause(key))

    def pytest_fixture_post_finalizer(self, fixturedef: pytest.FixtureDef[Any]) -> None:
        self._resume(id(fixturedef))
        self._ended.add(id(fixturedef))

    def begin_test(self, item: pytest.Item) -> None:
        """Forgets the fixtures that have ended. Their last test's verdict needed them."""
        for key in self._ended:
            self._values.pop(key, None)
        self._item, self._ended = item, set()

    def shared_names(self) -> list[str]:
        """Returns the attributes around the test whose values such a fixture has made."""
        made = {value for values in self._values.values() for value in values}
        return [name for name, value in self._attributes() if value in made]

    def _attributes(self) -> set[tuple[str, int]]:
        """Returns each name and value's ID in the test's instance, class and module."""
        owners = [vars(self._item).get("_instance")] if self._item else []
        owners += [getattr(self._item, name, None) for name in ("cls", "module")]
        return {
            (name, id(value))
            for owner in owners
            for name, value in list(getattr(owner, "__dict__", {}).items())
        }

    def _pause(self, key: int) -> None:
        self._at_work.add(key)
        _control.tell("pause")

    def _resume(self, key: int) -> None:
        if key in self._at_work:
            self._at_work.remove(key)
            if not self._at_work:
                _control.tell("resume")
