import logging

import pytest


@pytest.fixture(autouse=True)
def _keep_logging_as_it_was():
    """A terminal that runs its own server sets up the log."""
    logger = logging.getLogger("mineclawd_net")
    handlers, level = logger.handlers, logger.level
    yield
    logger.handlers = handlers
    logger.setLevel(level)
