"""How an audit was asked for, so that its advice can repeat the user's own arguments."""

from lookdown.records import Record

Flags = dict[str, list[str]]
"""Each flag with its values. A switch has none, and a flag that was repeated has several."""
FILE_FLAGS = (
    "--out", "--audit", "--weights", "--camera", "--medium", "--stand-in", "--tracker", "--effort",
    "--baseline",
)  # fmt: skip
"""Those whose values may be files."""


class Invocation(Record, frozen=True):
    """An audit's arguments. A file that was given by an absolute path appears by its name alone."""

    detector: str | None
    """Null for an object that was passed in Python, which no command can name."""
    data: str
    out: str
    data_flags: Flags
    """Those that say how the data is read."""
    shared_flags: Flags
    """Those that `audit` and `harden` both take, other than the data's."""
    audit_flags: Flags
    can_be_tuned: bool
    """Whether `harden` can fine-tune the detector. If not, it can guard it."""
    shortened: list[str]
    """The names that stand for longer paths."""
