"""Reading a finished audit, and from it what a hardening is to train against."""

from pathlib import Path

from pydantic import ValidationError

from lookdown.defences.settings import Threat
from lookdown.errors import LookdownError
from lookdown.evaluation.setup import EvaluationSetup
from lookdown.options import CameraOptions
from lookdown.patches.patch import Patch
from lookdown.physics.conditions import CALIBRATED, Conditions
from lookdown.physics.media import MEDIA
from lookdown.results.answers import Verdict
from lookdown.results.kinds import Harm
from lookdown.results.study import Results
from lookdown.results.trials import scored
from lookdown.runs.folder import read_results
from lookdown.studies.built_in.subject import DETECTOR
from lookdown.units import Size
from lookdown.validation import checked


def read_audit(folder: Path, flag: str) -> tuple[Results, Verdict]:
    """A finished audit's results, and its verdict, which has a ladder. `flag` is the one that named it."""
    not_an_audit = LookdownError(
        f"{flag} {folder} holds no ladder of prints. Give the folder of a finished `lookdown audit`. "
        "If an earlier release made it, run that audit again."
    )
    try:
        results = Results.model_validate(read_results(folder))
    except ValidationError as error:
        raise not_an_audit from error
    if not results.verdict or not results.verdict.ladder or DETECTOR not in results.detectors:
        raise not_an_audit
    return results, results.verdict


class FinishedAudit:
    """An audit's run folder, with its ladder of prints and the conditions that they were seen under."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        results, verdict = read_audit(folder, "--audit")
        self._detector = results.detectors[DETECTOR]
        self._data = results.data[self._detector.data]
        self._prints = [results.patches[rung.patch] for rung in verdict.ladder]
        self._results = results
        self.worrying_size = verdict.smallest_print_losing_half or verdict.ladder[-1].size
        """The smallest print that loses half of the targets, or else the largest that was tried."""

    @property
    def search_steps(self) -> int:
        """The most steps that any of its prints was allowed."""
        return max(each.attack.steps for each in self._prints)

    def ladder(self, also: Size | None = None) -> tuple[Threat, ...]:
        """Each rung with its print, smallest first. `also` is a size to add, if no rung has it."""
        threats = []
        for made in self._prints:
            file = self.folder / made.file
            threats.append(
                Threat(size=made.attack.size, aligned=Patch.load(file).placement.aligned, file=file)
            )
        if also is None or also in [each.size for each in threats]:
            return tuple(threats)
        smaller = sum(
            each.size.unit == also.unit and each.size.width * each.size.height <= also.width * also.height
            for each in threats
        )
        threats.insert(smaller, Threat(size=also))
        return tuple(threats)

    def harmful_strips(self) -> Threat | None:
        """The audit's strips on the ground, if they or plain ones made the detector lose targets."""
        least = self._results.study.minimums[Harm.LOST]
        for trial in scored(self._results.trials):
            lost = max(scores.lost or 0 for scores in trial.scores.values())
            if trial.placement == "strips" and lost > least:
                return Threat(size=trial.size, file=self.folder / self._results.patches[trial.patch].file)
        return None

    def conditions(self, options: CameraOptions) -> Conditions:
        """The audit's own. A run folder only names a printer's profile, so that must be given again."""
        stored = self._prints[0].attack.conditions
        assert stored is not None, "the rungs of a ladder are prints"
        given = [name for name in CameraOptions.__annotations__ if options.get(name) is not None]
        medium = stored.medium
        if medium not in (*MEDIA, CALIBRATED):
            medium = str(options.get("medium") or "")
            if Path(medium).name != stored.medium:
                raise LookdownError(
                    f"The prints of {self.folder} were made for the printer's profile {stored.medium}. "
                    "Give that file with --medium."
                )
            given.remove("medium")
        if given:
            raise LookdownError(
                f"--{given[0].replace('_', '-')} does not go with --audit, which brings its own camera and "
                "medium. Leave it out, or run the audit again with it."
            )
        return checked(Conditions, **stored.as_json() | {"medium": medium})

    def check_is_of(self, setup: EvaluationSetup) -> None:
        """Prints that were made for another detector would make the threat before the defence look small."""
        if self._detector.key != setup.opened.fingerprint:
            raise LookdownError(
                f"{self.folder} is an audit of {self._detector.name}, which is not {setup.opened.name} as it "
                "is now. Give the detector that was audited, with the same options, or audit this one."
            )
        if (list(self._data.classes), self._data.images) != (
            list(setup.data.classes),
            len(setup.data.scenes),
        ):
            raise LookdownError(
                f"{self.folder} is an audit on {self._data.images} images of {self._data.name}, with the "
                f"classes {', '.join(self._data.classes)}. Give the same DATA, --classes and --merge-classes."
            )
