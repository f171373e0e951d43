"""What a run concludes as a whole: an audit's verdict, its waterfalls, and what a defence won."""

from typing import Literal

from pydantic import Field

from lookdown.records import Record
from lookdown.results.kinds import Doubt, Harm, Remedy, Status, VerdictKind
from lookdown.results.scores import Measured, Scores
from lookdown.units import Size

Moment = Literal["before", "after"]
"""Before a defence, or after it."""


class Rung(Measured, frozen=True):
    """What prints of one size do on the targets, beside the worst control of that size."""

    size: Size
    patch: str
    """The most harmful print of this size."""
    lost: float | None
    """The share of the targets found with no patch that are lost under it."""
    hidden: float | None
    """The part of `lost` that has no box at all."""
    control: str | None
    """The worst control."""
    control_lost: float | None
    control_hidden: float | None
    lost_without_weights: float | None
    """Under a print that was made on other detectors. Null if none of this size was."""
    beats_control: Status
    """Whether the print loses more targets than any control, by the least that counts as harm."""
    patched_share: float
    """The share of targets that have room for it. The others go without, and count as not lost."""
    converged: bool | None
    """Whether the search that made it had stopped improving. Null if no search made it."""


class Detail(Record, frozen=True):
    """One line under a verdict's headline."""

    topic: str
    """A few words, such as `How sure`."""
    text: str


class Verdict(Record, frozen=True):
    """An audit's one answer."""

    kind: VerdictKind
    headline: str
    """The answer in everyday words."""
    details: list[Detail] = Field(default_factory=list)
    """The lines under it: the attack, the detector with no attack, how sure it is, and other threats."""
    figures: list[str]
    """Sentences that give the figures behind it."""
    budget: str
    next_step: str
    command: str | None = None
    """The command in `next_step`, if it has one."""
    remedy: Remedy | None = None
    """The next step, as a fixed word."""
    doubt: Doubt | None = None
    """Why it is inconclusive."""
    patch: str
    """The patch whose trial it rests on."""
    treatment: str
    """That trial's treatment: `patch`, or a control."""
    lost_through_camera: float
    """The largest share of targets lost under any print or control of the audit's print size."""
    ladder: list[Rung] = Field(default_factory=list)
    """Each size of print that was tried on the targets, smallest first."""
    smallest_print_losing_half: Size | None = None
    """The smallest rung at which a trained print loses half of the targets. Null if none does."""
    smallest_cover_losing_half: Size | None = None
    """The same for the worst control."""

    @property
    def answer(self) -> list[str]:
        """Each of `details` as a line of plain text."""
        return [f"{each.topic}: {each.text}" for each in self.details]


class Waterfall(Record, frozen=True):
    """One patch, pasted and then taken through the simulation a stage at a time."""

    trials: list[int]
    """Positions in the run's `trials`, from pasted to filmed."""
    harm: Harm
    sentence: str


class DefenceAttack(Record, frozen=True):
    """One patch or control that was tried on a detector, before its defence or after."""

    attack: str
    size: str
    scores: Scores


class DefenceAtSize(Measured, frozen=True):
    """Recall under the worst attack of one size, before the defence and after."""

    size: str
    recall_before: float | None
    recall_after: float | None
    won_back: float | None
    """The share of the recall that attacks of this size took which the defence restores."""
    lost_before: float | None = None
    """The share of the targets found with no patch that are lost under the worst attack."""
    lost_after: float | None = None
    control_lost_before: float | None = None
    """The same under the worst control alone."""
    control_lost_after: float | None = None


class DefenceFigures(Measured, frozen=True):
    """What a defence won and what it cost."""

    of: str
    """The detector that was defended."""
    kind: Literal["finetune", "guard", "smoothing"]
    size: str | None = None
    """The size that the defence was made for, or else the first that was attacked before and after."""
    thresholds: dict[Moment, float] = Field(default_factory=dict)
    """The score threshold of each detector, at which its figures were taken."""
    recall_before: float | None
    """Under the worst attack of that size."""
    recall_after: float | None
    """The same, at the same size."""
    won_back: float | None
    """At that size. Null if the attack took no recall."""
    won_back_at_size: float | None
    """The same as `won_back`."""
    sizes: list[DefenceAtSize] = Field(default_factory=list)
    """Each size that was attacked both before and after, in the study's order."""
    clean_map_before: float | None
    clean_map_after: float | None
    clean_recall_before: float | None
    clean_recall_after: float | None
    clean_false_alarms_before: float | None
    clean_false_alarms_after: float | None
    map_cost: float | None
    false_alarm_cost: float | None
    attacks: dict[Moment, list[DefenceAttack]]
    """The worst first."""
    seconds_an_image: dict[Moment, float]
    empty_ground: dict[Moment, Scores | None]
    """The scores of whichever patch or control adds most false alarms beside the targets."""
    strips: dict[Moment, Scores] = Field(default_factory=dict)
    """The scores of whichever strips on the ground lose most targets, where strips were tried."""


class DefenceResult(DefenceFigures, frozen=True):
    """A defence's figures, and what they show."""

    headline: str
    sentences: list[str]
    doubt: Doubt | None = None
    """Why the figures may mislead."""
