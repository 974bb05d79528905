"""Settings for the whole suite."""

import logging
import os

import pytest
from hypothesis import HealthCheck, settings

_UNTIMED = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=100, derandomize=True, **_UNTIMED)
settings.register_profile("thorough", max_examples=100_000, derandomize=False, **_UNTIMED)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def _no_real_keys(monkeypatch):
    """A developer's own key must never be spent by a test."""
    for name in list(os.environ):
        if name.startswith("MINECLAWD_") and name.endswith("_KEY"):
            monkeypatch.delenv(name)


@pytest.fixture(autouse=True)
def _logging_as_it_was():
    """A command that is run in this process sets up the log for good."""
    logger = logging.getLogger("mineclawd_net")
    handlers, level = logger.handlers, logger.level
    yield
    logger.handlers = handlers
    logger.setLevel(level)
