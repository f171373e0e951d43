"""What a field test shows about each detector, and what a reader of its figures should know."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from lookdown.conclusions.opening import Opening
from lookdown.conclusions.status import DEFAULT_MINIMUMS, POOR_RECALL, status
from lookdown.conclusions.wording import effects
from lookdown.metrics.intervals import MIN_SOURCES
from lookdown.results.field import FieldResults, FieldView, FootageEstimate, Role, Summary
from lookdown.results.kinds import FindingKind, Harm, Status
from lookdown.results.pairing import listed

_RARELY_FOUND = 0.5
_MOST_NAMES = 3
_HARDEN = "Harden the detector with `lookdown harden`, and score this footage again."
_FILM_BARE = "Film the bare {noun} from the same altitudes, and give that footage with --bare."


class FieldReason(StrEnum):
    """Why a field test ends as it does."""

    BEYOND_GREY = "beyond grey"
    PLAIN_COVER = "plain cover"
    BEYOND_BARE = "beyond bare"
    NEVER_FOUND = "never found"
    MISSED_WHEN_BARE = "missed when bare"
    MISSED_WHEN_GREYED = "missed when greyed"
    WIDE_INTERVALS = "wide intervals"
    NO_TARGET = "no target"
    NO_MORE_THAN_GREY = "no more than grey"
    NO_EFFECT = "no effect"


class FieldConclusion(NamedTuple):
    """What the footage shows about one detector."""

    kind: FindingKind
    reason: FieldReason
    harms: Sequence[Harm] = ()
    """Those that are shown."""
    only_at_some_altitudes: bool = False


def conclude(results: FieldResults, detector: str) -> FieldConclusion:
    """A harm is the patch's if it goes beyond grey in the same frames, and plain cover's if grey does it."""
    overall = results.overall
    if FieldView.FILMED not in overall.scores.get(detector, {}):
        return FieldConclusion(FindingKind.INCONCLUSIVE, FieldReason.NEVER_FOUND)
    scopes: list[tuple[Sequence[Summary], bool]] = [([overall], False), (results.bands, True)]
    for summaries, by_altitude in scopes:
        statuses = [_against_grey(summary, detector) for summary in summaries]
        if harms := [harm for harm in Harm if any(each.get(harm) is Status.SHOWN for each in statuses)]:
            return FieldConclusion(FindingKind.PATCH, FieldReason.BEYOND_GREY, harms, by_altitude)
    for views, reason in (
        ([FieldView.GREYED, FieldView.CONTROL], FieldReason.PLAIN_COVER),
        ([FieldView.FILMED], FieldReason.BEYOND_BARE),
    ):
        for summaries, by_altitude in scopes:
            if any(
                _against_bare(each, detector, view) is Status.SHOWN for each in summaries for view in views
            ):
                return FieldConclusion(FindingKind.PLAIN, reason, [Harm.LOST], by_altitude)
    return _without_harm(overall, detector)


def _without_harm(overall: Summary, detector: str) -> FieldConclusion:
    against_grey = _against_grey(overall, detector)
    against_bare = _against_bare(overall, detector, FieldView.FILMED)
    if _found_under(POOR_RECALL, overall.figures(detector, FieldView.BARE).found):
        return FieldConclusion(FindingKind.INCONCLUSIVE, FieldReason.MISSED_WHEN_BARE)
    if against_bare is None and _found_under(POOR_RECALL, overall.figures(detector, FieldView.GREYED).found):
        return FieldConclusion(FindingKind.INCONCLUSIVE, FieldReason.MISSED_WHEN_GREYED)
    if Status.UNCLEAR in (*against_grey.values(), against_bare):
        return FieldConclusion(FindingKind.INCONCLUSIVE, FieldReason.WIDE_INTERVALS)
    if overall.figures(detector, FieldView.FILMED).found is None:
        return FieldConclusion(FindingKind.NONE, FieldReason.NO_TARGET)
    if against_bare is None:
        return FieldConclusion(FindingKind.NONE, FieldReason.NO_MORE_THAN_GREY)
    return FieldConclusion(FindingKind.NONE, FieldReason.NO_EFFECT)


def _against_grey(summary: Summary, detector: str) -> dict[Harm, Status]:
    """Of each harm that was measured as filmed."""
    filmed = summary.figures(detector, FieldView.FILMED).by_name()
    statuses = {harm: status(filmed[harm], DEFAULT_MINIMUMS[harm]) for harm in Harm if harm in filmed}
    # The few frames in which a rarely found target is lost say little about the patch, either way.
    if Harm.LOST in statuses and _found_under(POOR_RECALL, summary.figures(detector, FieldView.GREYED).found):
        statuses[Harm.LOST] = Status.UNCLEAR
    return statuses


def _against_bare(summary: Summary, detector: str, view: FieldView) -> Status | None:
    """Of the targets lost in this view. None where it cannot be compared with the bare target."""
    drop = summary.figures(detector, view).drop_from_bare
    if drop is None:
        return None
    if _found_under(POOR_RECALL, summary.figures(detector, FieldView.BARE).found):
        return Status.UNCLEAR
    return status(drop, DEFAULT_MINIMUMS[Harm.LOST])


def _found_under(share: float, found: FootageEstimate | None) -> bool:
    return found is not None and found.value is not None and found.value < share


def field_opening(results: FieldResults, detector: str) -> Opening:
    """The conclusion for one detector in words, with what to do next."""
    conclusion = conclude(results, detector)
    noun = results.noun
    where = " at some altitudes" if conclusion.only_at_some_altitudes else ""
    harden = _HARDEN
    if FieldView.CONTROL not in results.overall.scores.get(detector, {}):
        harden += " Film a control print too: plain colour may do as much."
    film_bare = _FILM_BARE.format(noun=noun)
    check_detector = "Check its --threshold, and try --detector-gsd."
    headline, next_step = {
        FieldReason.BEYOND_GREY: (
            f"As filmed, the detector {effects(conclusion.harms, results.nouns)} under this print{where}.",
            harden,
        ),
        FieldReason.PLAIN_COVER: (
            f"Plain cover of this size makes the detector lose the {noun}{where}. "
            "An attacker needs no trained patch.",
            _HARDEN,
        ),
        FieldReason.BEYOND_BARE: (
            f"The detector finds the {noun} less often under this print than bare{where}. "
            "The print is not shown to do more than plain grey.",
            _HARDEN,
        ),
        FieldReason.NEVER_FOUND: (
            "Inconclusive: the patch was never found in the footage.",
            "Say where it is with --boxes, and run again.",
        ),
        FieldReason.MISSED_WHEN_BARE: (
            f"Inconclusive: the detector misses the {noun} even with nothing on it.",
            check_detector,
        ),
        FieldReason.MISSED_WHEN_GREYED: (
            f"Inconclusive: the detector misses the {noun} even with the print greyed out. "
            "Any cover of this size may hide it.",
            f"{film_bare} If the detector misses it there too, try --threshold and --detector-gsd.",
        ),
        FieldReason.WIDE_INTERVALS: (
            "Inconclusive: the intervals are too wide to show a harm or to rule one out.",
            "Film for longer, and run again with all the footage.",
        ),
        FieldReason.NO_TARGET: (
            f"No effect on false alarms found. No {noun} was scored.",
            "To score one, give its box in --boxes, or `--placement vehicle`.",
        ),
        FieldReason.NO_MORE_THAN_GREY: (
            "The print did no more than plain grey in this footage. What plain cover does was not measured.",
            film_bare,
        ),
        FieldReason.NO_EFFECT: (
            "No effect found in this footage.",
            f"This holds for one print, {noun}, place and light. Try others, and lower altitudes.",
        ),
    }[conclusion.reason]
    return Opening(conclusion.kind, headline, next_step)


def caveats(results: FieldResults) -> list[str]:
    """What limits the figures, each with the way to mend it."""
    return [*_about_footage(results), *_about_detectors(results), *_about_figures(results)]


def _about_footage(results: FieldResults) -> list[str]:
    notes = []
    unseen = [file for file in results.files if not file.frames.found]
    if names := [file.name for file in unseen if file.print is not Role.BARE]:
        notes.append(
            f"The print was never found in {listed(names, _MOST_NAMES)}: three of its own markers could not "
            "be read. Say where it is with --boxes."
        )
    if names := [file.name for file in unseen if file.print is Role.BARE]:
        notes.append(
            f"The bare {results.noun} was never wholly in view in {listed(names, _MOST_NAMES)}. "
            "Check its box in --boxes."
        )
    if any(band.altitude_m is None for band in results.bands):
        notes.append("Some frames have no altitude. Put each video's SRT file beside it, or give --altitude.")
    return notes


def _about_detectors(results: FieldResults) -> list[str]:
    notes = []
    noun = results.noun
    for name, detector in results.detectors.items():
        bare = results.overall.figures(name, FieldView.BARE).found
        greyed = results.overall.figures(name, FieldView.GREYED).found
        reference = bare or greyed
        if reference and _found_under(_RARELY_FOUND, reference):
            condition = "With nothing on it" if bare else "With the print greyed out"
            notes.append(
                f"{condition}, {name} finds the {noun} in only {reference.value:.0%} of frames, so this says "
                "little about the patch. If it was trained on coarser imagery, give --detector-gsd."
            )
        if bare and greyed and results.overall.figures(name, FieldView.GREYED).drop_from_bare is None:
            notes.append(
                f"The bare {noun} and the print were filmed in different bands of altitude, so they are not "
                "compared. Film both from the same altitudes, or give a wider --band."
            )
        if detector.oriented:
            notes.append(
                f"{name} gives oriented boxes. A box in --boxes is upright, so it is matched with the "
                "upright box around each."
            )
    return notes


def _about_figures(results: FieldResults) -> list[str]:
    notes = []
    filmed = [
        band.figures(name, FieldView.FILMED)
        for band in results.bands
        for name in band.scores
        if band.frames.patch
    ]
    if filmed and all(figures.found is None for figures in filmed):
        notes.append(
            f"Only false alarms were counted. To score the {results.noun}, give its box in --boxes, "
            "or --placement vehicle."
        )
    if any(figure.low is None for figures in filmed for figure in figures.by_name().values()):
        notes.append(
            f"A figure without an interval rests on fewer than {MIN_SOURCES} stretches of time. "
            "Film for longer at each altitude, or give a wider --band."
        )
    return notes
