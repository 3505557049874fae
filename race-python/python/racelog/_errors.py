"""What RACE raises and warns of, beyond OSError, ValueError and TypeError."""

import warnings


class Error(Exception):
    """The base of RACE's own exceptions."""


class DamageError(Error):
    """The log is damaged, or a state may be wrong."""


class ExpiredError(Error):
    """Retention has deleted what the answer needs."""


class LockedError(Error):
    """Another writer holds the log, or another consumer the cursor."""


class ForkedError(Error):
    """The logger or the iterator belongs to the parent of this process."""


class LogWarning(UserWarning):
    """The answer is not all that one might take it for."""


class GapWarning(LogWarning):
    """Entries were discarded, were lost in a crash, or have expired."""


# Python would show each only once, and so a second read of a gap would be silent. The user's filters come first.
warnings.filterwarnings("always", category=LogWarning, append=True)
