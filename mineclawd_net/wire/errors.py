"""Why a link ends."""

from enum import StrEnum


class Code(StrEnum):
    """The codes of `bridge:goodbye`."""

    AUTH_FAILED = "auth_failed"
    UNSUPPORTED_VERSION = "unsupported_version"
    MALFORMED = "malformed"
    TOO_LARGE = "too_large"
    TIMEOUT = "timeout"
    SLOW_READER = "slow_reader"
    REPLACED = "replaced"
    SHUTDOWN = "shutdown"


class ProtocolError(Exception):
    """Bytes or values that the protocol does not allow. `code` is what a goodbye would say."""

    def __init__(self, message: str, code: Code = Code.MALFORMED) -> None:
        super().__init__(message)
        self.code = code
