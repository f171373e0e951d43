"""Estimating one target's footprint from its upright box and its pixels.

Every shape that could fill the box gets a score, a weighted sum of the evidence for it, and a softmax turns
the scores into probabilities. The estimate is the mean of the shapes around the likeliest heading.
"""

from typing import NamedTuple

import numpy as np

from lookdown.scenes.footprint_evidence import CloseUp, Evidence, airframe_evidence, body_evidence
from lookdown.scenes.scene import Scene

# `python -m acceptance.fit_footprints` fits both tables and prints them.
BODY_WEIGHTS = {
    "edges at its heading": 1.7,
    "edges on its sides": 4.2,
    "edges down its middle": -6.8,
    "edges at its heading, by aspect": 1.7,
    "edges on its sides, by aspect": 3.2,
    "edges down its middle, by aspect": 3.9,
    "box misfit": -3.2,
    "log aspect": 8.9,
    "log aspect squared": -3.2,
    "edges on its ends": 2.2,
    "edges beside it": 2.2,
    "foreground in its middle": 2.5,
    "foreground inside its sides": 1.7,
    "foreground beside it": -3.2,
    "asymmetry": -1.3,
}
AIRFRAME_WEIGHTS = {
    "any airframe": 1.4,
    "box misfit": -7.1,
    "edges at its heading": 2.0,
    "edges on the fuselage": 2.2,
    "fuselage against the ground": 1.3,
    "unevenness along the fuselage": -1.0,
    "foreground on the fuselage": 4.7,
    "foreground in the gaps": -2.4,
    "mirror likeness": 1.6,
}
SURE_WITHIN_RAD = np.radians(15)
_SURE_PROBABILITY = 0.8
_AVERAGED_WITHIN_RAD = np.radians(10)


class FootprintEstimate(NamedTuple):
    """One target's likeliest footprint."""

    rectangle: np.ndarray
    """An oriented box, in the scene's pixels."""
    sure: bool
    """Whether its heading is probably right to within `SURE_WITHIN_RAD`."""


def estimate_footprint(scene: Scene, box: np.ndarray) -> FootprintEstimate:
    """The footprint of the target in one upright box, x0, y0, x1, y1, of a scene."""
    close_up = CloseUp(scene, box.astype(np.float64))
    bodies, for_bodies = body_evidence(close_up)
    airframes, for_airframes = airframe_evidence(close_up)
    scores = np.concatenate([_scores(for_bodies, BODY_WEIGHTS), _scores(for_airframes, AIRFRAME_WEIGHTS)])
    probabilities = np.exp(scores - scores.max())
    probabilities /= probabilities.sum()
    rectangles = np.concatenate([bodies.rectangles, airframes.rectangles])
    is_body = np.arange(len(rectangles)) < len(bodies.rectangles)

    of_likelier_family = is_body == (probabilities[is_body].sum() >= 0.5)
    turns = _turns(rectangles[:, 4], rectangles[(probabilities * of_likelier_family).argmax(), 4])
    # Squaring favours the peak. The plain mean would pull every width towards a middling one.
    weights = probabilities**2 * (of_likelier_family & (abs(turns) <= _AVERAGED_WITHIN_RAD))
    x, y, length, width = np.average(rectangles[:, :4], axis=0, weights=weights) / close_up.scale
    heading = rectangles[weights.argmax(), 4] + np.average(turns, weights=weights)
    agreeing = probabilities[abs(_turns(rectangles[:, 4], heading)) <= SURE_WITHIN_RAD].sum()
    # Wings may span more than the fuselage is long. The heading must still be the fuselage's.
    rectangle = np.array(
        [close_up.centre[0] + x, close_up.centre[1] + y, length, min(width, length), heading]
    )
    return FootprintEstimate(rectangle, bool(agreeing >= _SURE_PROBABILITY))


def _scores(evidence: Evidence, weights: dict[str, float]) -> np.ndarray:
    return np.array(list(weights.values())) @ np.array([evidence[name] for name in weights])


def _turns(headings: np.ndarray, reference: float) -> np.ndarray:
    """The smallest turn from an axis at `reference` to each of the others, with its sign."""
    return (headings - reference + np.pi / 2) % np.pi - np.pi / 2
