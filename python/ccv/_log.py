"""The `ccv` logger, which tells a user whether an adapter has got its calls."""

import functools
import logging

_logger = logging.getLogger("ccv")


def note(text: str) -> None:
    _logger.info(text)


@functools.cache
def warn_once(text: str) -> None:
    _logger.warning(text)
