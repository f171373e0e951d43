"""What a print does over a whole pass, beside what it does in one frame."""

from lookdown.conclusions.controls import control_name, worst_control
from lookdown.conclusions.wording import with_interval
from lookdown.results.kinds import Harm
from lookdown.results.trials import PATCH, ScoredTrial
from lookdown.scenes.nouns import Noun


def pass_sentences(trial: ScoredTrial, noun: Noun) -> list[str]:
    """Nothing, unless passes were flown over the trial's patch."""
    passes = trial.passes.get(PATCH)
    if passes is None or passes.lost_in_a_pass is None:
        return []
    never_tracked = with_interval(passes.estimate("lost_in_a_pass"), ".0%")
    sentence = (
        f"Over a {passes.seconds:g} s pass with a tracker, {never_tracked} of the {noun.plural} that were "
        f"tracked are never tracked under the {trial.size} patch. In single frames of those passes, "
        f"{passes.lost_in_a_frame or 0:.0%} are lost."
    )
    if trial.print_for_passes:
        sentence += " That print was made for whole passes, as it did more on validation passes."
    control = worst_control(trial, Harm.LOST)
    if control and (covered := trial.passes.get(control.name)):
        sentence += (
            f" Under {control_name(control.name, noun)} the shares are {covered.lost_in_a_pass or 0:.0%} "
            f"and {covered.lost_in_a_frame or 0:.0%}."
        )
    return [sentence]
