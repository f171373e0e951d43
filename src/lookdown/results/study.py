"""A finished study, as results.json holds it."""

from pydantic import Field

from lookdown.records import Record
from lookdown.results.answers import DefenceResult, Verdict, Waterfall
from lookdown.results.comparison import Comparison
from lookdown.results.gates import Gate
from lookdown.results.inputs import DataSummary, DetectorSummary, Environment, StepUse
from lookdown.results.invocation import Invocation
from lookdown.results.patches import MadePatch, MadePatchDetector
from lookdown.results.settings import StudySettings
from lookdown.results.trials import Trial
from lookdown.scenes.nouns import TARGET, Noun


class StudyFigures(Record, frozen=True):
    """All that a study measured, before any conclusion is drawn."""

    title: str
    study: StudySettings
    data: dict[str, DataSummary]
    detectors: dict[str, DetectorSummary]
    patches: dict[str, MadePatch]
    patch_detectors: dict[str, MadePatchDetector]
    trials: list[Trial]
    invocation: Invocation | None = None
    """Present for an audit."""
    notes: list[str]
    """What a reader of the figures should know."""

    @property
    def noun(self) -> Noun:
        """What the targets are called, if all data sets call them the same."""
        nouns = {data.noun for data in self.data.values()}
        return nouns.pop() if len(nouns) == 1 else TARGET


class Results(StudyFigures, frozen=True):
    """The results of a lookdown audit, hardening, demo or study."""

    verdict: Verdict | None
    """Null unless the study has the `verdict` section."""
    waterfalls: list[Waterfall]
    defences: dict[str, DefenceResult]
    """By defended detector."""
    comparison: Comparison | None = None
    """Present for an audit with a baseline."""
    gates: list[Gate] = Field(default_factory=list)
    """One for each limit that an audit was given."""
    key: str = ""
    """It follows the settings, figures and conclusions, and not the times or the machine."""
    environment: Environment = Field(default_factory=dict)
    steps: dict[str, StepUse] = Field(default_factory=dict)
    """By their folders under steps/."""
    format_version: int = 1
