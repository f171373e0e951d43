"""How a detector was set against the data: which classes were paired, and which shape of box was compared."""

from collections.abc import Sequence
from enum import StrEnum

from lookdown.records import Record


class BoxShapes(StrEnum):
    """Which side has oriented boxes. They are scored as oriented only where both sides have them."""

    UPRIGHT = "upright"
    ORIENTED = "oriented"
    ONLY_DETECTOR_ORIENTED = "only_detector_oriented"
    ONLY_LABELS_ORIENTED = "only_labels_oriented"

    def sentence(self) -> str | None:
        """What a reader of the scores needs to know. None where neither side is oriented."""
        return {
            BoxShapes.ORIENTED: "The detector's boxes and the labels are oriented, and are scored as such.",
            BoxShapes.ONLY_DETECTOR_ORIENTED: "The detector's boxes are oriented and the labels are not, "
            "so both are scored as upright boxes.",
            BoxShapes.ONLY_LABELS_ORIENTED: "The labels are oriented and the detector's boxes are not, "
            "so both are scored as upright boxes.",
        }.get(self)


class ClassPairing(Record, frozen=True):
    """Which of the detector's classes stand for which of the data's, and what was left out on each side."""

    pairs: list[tuple[str, str]]
    """Each class of the detector that counts, with the class that it is scored as."""
    merged_classes: list[str]
    """The data's classes that are scored as one. Empty where they are scored apart."""
    merged_by_default: bool
    """True if nobody asked to merge them, and the detector has one class for their whole kind."""
    detector_left_out: list[str]
    """The detector's classes whose detections do not count."""
    data_left_out: dict[str, int]
    """The data's classes that do not count, each with its number of boxes."""

    def sentences(self) -> list[str]:
        """The pairing in plain words, for a terminal or a page."""
        said = [self._paired()]
        if self.merged_by_default:
            said.append("They were merged because the detector has one class for them all.")
        if self.detector_left_out:
            said.append(f"Left out of the detector's classes: {listed(self.detector_left_out)}.")
        if self.data_left_out:
            counted = [
                f"{name} ({count:,} {'box' if count == 1 else 'boxes'})"
                for name, count in self.data_left_out.items()
            ]
            said.append(f"Left out of the data's classes: {listed(counted)}.")
        return said

    def _paired(self) -> str:
        if self.merged_classes:
            return (
                f"Scored as one class, {self.pairs[0][1]}: the detector's "
                f"{listed([own for own, _ in self.pairs])}, against the data's {listed(self.merged_classes)}."
            )
        pairs = [own if own == theirs else f"{own} as {theirs}" for own, theirs in self.pairs]
        return f"The detector's classes that are scored: {listed(pairs)}."


def listed(names: Sequence[str], most: int = 12) -> str:
    """The names with commas between them. Past `most`, the rest are only counted."""
    shown = ", ".join(names[:most])
    return f"{shown} and {len(names) - most} more" if len(names) > most else shown
