"""An attack's steps on a chosen device."""

from typing import NamedTuple

from lookdown.api.loading import set_up
from lookdown.attacks.batch import Opponents, batch_losses
from lookdown.attacks.descent import starting_texture
from lookdown.attacks.framing import Framing, FramingKind
from lookdown.attacks.pictures import PictureSource
from lookdown.attacks.settings import Attack
from lookdown.attacks.victim import Alarm, Victim
from lookdown.scenes.selection import Selection

PACKED = Framing(FramingKind.PACKED, 48)


class Attacking(NamedTuple):
    """Some attacks that share their pictures. The detector is also their alarm."""

    victim: Victim
    opponents: Opponents
    attacks: list[Attack]

    @classmethod
    def on(cls, device, detector, site, attacks, threshold=0.1):
        options = {"merge_classes": True, "threshold": threshold, "device": device}
        setup = set_up(detector, site, options, lambda data, _: {"train": Selection.of(data.scenes, 4)})
        victim = Victim(setup)
        framing = Framing() if attacks[0].placement == "scene" else PACKED
        source = PictureSource(victim, attacks[0], framing)
        return cls(victim, Opponents([source], [Alarm(setup.opened, 0.05)]), attacks)

    def losses(self, step):
        """Each step has other pictures and other textures."""
        starts = [each.model_copy(update={"seed": step + n}) for n, each in enumerate(self.attacks)]
        textures = [starting_texture(self.victim, start).requires_grad_() for start in starts]
        return batch_losses(self.opponents, self.attacks, textures, step)


def assert_same_losses(ours, plain, tolerance=0.02):
    for first, second in zip(ours, plain, strict=True):
        assert first.terms.keys() == second.terms.keys()
        assert abs(first.total.item() - second.total.item()) <= tolerance / 10 * abs(second.total.item())
        difference = first.gradient.cpu() - second.gradient.cpu()
        assert difference.norm() <= tolerance * second.gradient.cpu().norm()
    assert any(loss.gradient.any() for loss in plain)
