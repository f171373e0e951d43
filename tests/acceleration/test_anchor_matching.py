import copy

import pytest
import torch
from torchvision.models.detection.image_list import ImageList
from torchvision.models.detection.rpn import AnchorGenerator, RegionProposalNetwork
from torchvision.ops import generalized_box_iou

from lookdown.acceleration.anchor_matching import match_sparsely
from lookdown.acceleration.checking import DisagreementError

SIZE = 200, 328


def proposer():
    generator = AnchorGenerator(((32,), (64,), (128,)), ((0.5, 1.0, 2.0),) * 3)
    counts = {"training": 100, "testing": 100}
    return RegionProposalNetwork(generator, None, 0.7, 0.3, 256, 0.5, counts, counts, 0.7)


def crowd(count, whole_pixels):
    rng = torch.Generator().manual_seed(count)
    corners = torch.rand(count, 2, generator=rng) * torch.tensor(SIZE[::-1])
    boxes = torch.cat([corners, corners + 2 + 120 * torch.rand(count, 2, generator=rng) ** 3], 1)
    return boxes.round() if whole_pixels else boxes


def test_the_matches_are_torchvisions():
    plain = proposer()
    fast = copy.deepcopy(plain)
    match_sparsely(fast)
    beyond_every_anchor = torch.tensor([[900.0, 900, 920, 920]])
    crowds = [crowd(300, False), crowd(100, True).repeat(2, 1), crowd(1, False), crowd(0, False)]
    targets = [{"boxes": boxes} for boxes in [*crowds, beyond_every_anchor]]
    images = ImageList(torch.zeros(len(targets), 0, *SIZE), [SIZE] * len(targets))
    maps = [torch.zeros(1, 0, SIZE[0] // stride, SIZE[1] // stride) for stride in (4, 8, 16)]
    anchors = plain.anchor_generator(images, maps)
    ours, theirs = (each.assign_targets_to_anchors(anchors, targets) for each in (fast, plain))
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)
    assert set(ours[0][0].tolist()) == {-1, 0, 1}


@pytest.mark.parametrize("change", ["similarity", "no poor matches"])
def test_a_proposer_that_matches_otherwise_is_left_alone(change):
    other = proposer()
    if change == "similarity":
        other.box_similarity = generalized_box_iou
    else:
        other.proposal_matcher.allow_low_quality_matches = False
    with pytest.raises(DisagreementError):
        match_sparsely(other)
    assert type(other) is RegionProposalNetwork
