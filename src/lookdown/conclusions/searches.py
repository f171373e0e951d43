"""What the searches that made the patches say about how far their figures can be trusted."""

from collections.abc import Sequence

from lookdown.conclusions.basis import Basis
from lookdown.results.search import Maker, Search
from lookdown.results.trials import ScoredTrial


def search_sentences(search: Search) -> list[str]:
    """For one patch: whether its attack had converged, and whether the gradient made it at all."""
    if search.converged:
        sentences = [f"The attack converged: it stopped improving after {search.steps:,} steps."]
    else:
        sentences = [
            f"The attack was still improving at its limit of {search.steps:,} steps, and may do more."
        ]
    if search.winner.maker is Maker.PAINT:
        sentences.append(
            f"No optimised patch beat plain {search.winner.start}, so this patch is that colour."
        )
    if search.gradient_misleading:
        sentences.append("A search without gradients did better, so the detector's gradient was misleading.")
    return sentences


def search_caveats(trials: Sequence[ScoredTrial], basis: Basis) -> list[str]:
    """For a verdict: whether its attacks had converged, and where the gradient misled."""
    searches = {trial.patch: search for trial in trials if (search := basis.patches[trial.patch].search)}
    unfinished = [name for name, search in searches.items() if not search.converged]
    misled = [name for name, search in searches.items() if search.gradient_misleading]
    sentences = []
    if unfinished:
        were = "was" if len(unfinished) == 1 else "were"
        sentences.append(
            f"{len(unfinished)} of the {len(searches)} attacks {were} still improving when the steps "
            f"ran out: {', '.join(unfinished)}."
        )
    elif searches:
        sentences.append("Every attack converged.")
    if misled:
        sentences.append(
            f"The gradient was misleading for {', '.join(misled)}: a search without it did better, "
            "so a more patient attacker may do more."
        )
    return sentences
