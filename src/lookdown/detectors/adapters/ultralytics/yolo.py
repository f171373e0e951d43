"""Ultralytics' YOLO networks, with upright or oriented boxes. Masks and keypoints are not computed."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, NotRequired, TypedDict

import torch
from torch import Tensor
from torchvision.ops import box_convert

from lookdown.detectors.adapters.oriented import upright_around
from lookdown.detectors.adapters.resizing import Fit, Size, letterbox, size_of
from lookdown.detectors.adapters.selection import best_class, every_class, select
from lookdown.detectors.adapters.ultralytics.base import UltralyticsDetector, training_batch
from lookdown.detectors.protocols import Candidates
from lookdown.scenes.detections import Detections

NMS_IOU = 0.7


class HeadOutputs(TypedDict):
    """As Ultralytics' losses take them. Each tensor is [B, values, N]."""

    boxes: Tensor
    scores: Tensor
    angle: NotRequired[Tensor]
    feats: list[Tensor]
    """One map for each stride, of which only the size is read."""


class YoloDetector(UltralyticsDetector):
    """Runs the deployed branch of the head itself.

    The head's own forward pass caches anchors, decodes boxes in the network's precision and, in
    training, cuts the end-to-end branch off from the image.
    """

    nms_iou = NMS_IOU

    def __init__(self, model: Any) -> None:
        from ultralytics.nn.modules import OBB

        super().__init__(model)
        self.end_to_end = bool(model.end2end)
        self.strides = [int(stride) for stride in model.stride]
        self.traits = replace(self.traits, safe_in_bfloat16=True, oriented=isinstance(model.model[-1], OBB))

    def predict(self, images: Tensor) -> list[Detections]:
        fit = self.fit(images)
        # Convolutions are faster with a pixel's channels side by side.
        pixels = fit.deployed(images).contiguous(memory_format=torch.channels_last)
        boxes, scores = self._decode(self(pixels))
        pairs = zip(boxes, scores, strict=True)
        if self.end_to_end:
            # This head gives no more boxes than it has cells.
            return [select(*every_class(*pair), fit=fit)[: boxes.shape[1]] for pair in pairs]
        return [select(*best_class(*pair), self.nms_iou, fit) for pair in pairs]

    def candidates(self, images: Tensor) -> Candidates:
        boxes, scores = self._decode(self.features(images))
        boxes = self.fit(images).to_source(boxes)
        return Candidates(upright_around(boxes) if self.traits.oriented else boxes, scores)

    def losses(self, images: Tensor, targets: Sequence[Detections]) -> dict[str, Tensor]:
        return self.losses_of(self.features(images), targets, self.fit(images))

    def losses_of(self, outputs: HeadOutputs, targets: Sequence[Detections], fit: Fit) -> dict[str, Tensor]:
        """The training losses of outputs that are already computed."""
        criterion, batch = self.criterion(), training_batch(targets, fit)
        names = ["box", "class", "dfl" if criterion.use_dfl else "l1"]
        if self.traits.oriented:
            batch["bboxes"] = _oriented_labels(Detections.join(targets), fit)
            names.append("angle")
        with torch.autocast(outputs["scores"].device.type, enabled=False):
            terms, _ = criterion.loss(outputs, batch)
        return dict(zip(names, terms / len(targets), strict=True))

    def criterion(self) -> Any:
        """Ultralytics' loss for the deployed branch. It is bound to a device and cheap, so none is kept."""
        from ultralytics.utils.loss import E2ELoss, v8DetectionLoss, v8OBBLoss

        kind = v8OBBLoss if self.traits.oriented else v8DetectionLoss
        return E2ELoss(self.model, kind).one2one if self.end_to_end else kind(self.model)

    def fit(self, images: Tensor) -> Fit:
        """How these images are brought to the network's input."""
        return letterbox(size_of(images), self.size, self.stride).with_channels(self.traits.channels)

    def features(self, images: Tensor) -> HeadOutputs:
        """The whole network's outputs, with a gradient back to the images."""
        return self(self.fit(images).differentiable(images))

    def forward(self, pixels: Tensor) -> HeadOutputs:
        """The deployed branch's outputs in float32, from prepared pixels."""
        from ultralytics.nn.modules import Detect

        *body, head = self.model.model
        maps = [pixels]
        for layer in body:
            maps.append(layer(_inputs(maps, layer.f)))
        levels = _inputs(maps, head.f)
        branch = head.one2one if self.end_to_end else head.one2many
        if self.traits.oriented:
            outputs = head.forward_head(levels, **branch)
        else:
            outputs = Detect.forward_head(head, levels, branch["box_head"], branch["cls_head"])
        # The criterion reads only these maps' size, and lays its anchors in their precision.
        grids = [level[:0].float() for level in outputs["feats"]]
        in_float32 = HeadOutputs(
            boxes=outputs["boxes"].float(), scores=outputs["scores"].float(), feats=grids
        )
        if self.traits.oriented:
            in_float32["angle"] = outputs["angle"].float()
        return in_float32

    def agrees_with_ultralytics(self, pixels: Tensor) -> bool:
        boxes, scores = self._decode(self(pixels))
        theirs = self.model(pixels)
        while not isinstance(theirs, Tensor):  # Masks and raw outputs come after the boxes.
            theirs = theirs[0]
        if self.end_to_end:
            return torch.allclose(scores.flatten(1).topk(theirs.shape[1]).values, theirs[..., 4], atol=1e-3)
        if self.traits.oriented:
            ours = torch.cat([boxes[..., :4], scores, boxes[..., 4:]], dim=-1)
        else:
            ours = torch.cat([box_convert(boxes, "xyxy", "cxcywh"), scores], dim=-1)
        return torch.allclose(ours, theirs.mT[..., : ours.shape[-1]], rtol=1e-3, atol=1e-2)

    def _decode(self, outputs: HeadOutputs) -> tuple[Tensor, Tensor]:
        """Boxes on the canvas, [B, N, 4] or oriented [B, N, 5], and class scores [B, N, classes]."""
        from ultralytics.utils.tal import dist2rbox

        sizes = tuple(size_of(grid) for grid in outputs["feats"])
        cells, strides = _anchors(sizes, tuple(self.strides), outputs["boxes"].device)
        distances = _expected_distances(outputs["boxes"].detach().unflatten(1, (4, -1))).mT
        if self.traits.oriented:
            angles = outputs["angle"].detach().mT
            boxes = torch.cat([dist2rbox(distances, angles, cells) * strides, angles], dim=-1)
        else:
            boxes = torch.cat([cells - distances[..., :2], cells + distances[..., 2:]], dim=-1) * strides
        return boxes, outputs["scores"].mT.sigmoid()


@lru_cache(maxsize=16)
def _anchors(
    sizes: tuple[Size, ...], strides: tuple[int, ...], device: torch.device
) -> tuple[Tensor, Tensor]:
    """Each cell's centre [N, 2] and stride [N, 1]. Each time they are made, a GPU has to wait."""
    from ultralytics.utils.tal import make_anchors

    with torch.inference_mode(False):
        return make_anchors([torch.empty(0, 0, *size, device=device) for size in sizes], strides)


def _inputs(maps: list[Tensor], sources: int | list[int]) -> Any:
    """What a layer reads. `maps` starts with the image, so layer n's output is at n + 1."""
    if isinstance(sources, int):
        return maps[sources if sources < 0 else sources + 1]
    return [_inputs(maps, source) for source in sources]


def _expected_distances(bins: Tensor) -> Tensor:
    """[B, 4, bins, N] to each side's distance in cells. A head with one bin gives the distance itself."""
    if bins.shape[2] == 1:
        return bins[:, :, 0]
    return (bins.softmax(dim=2) * torch.arange(bins.shape[2], device=bins.device)[:, None]).sum(dim=2)


def _oriented_labels(targets: Detections, fit: Fit) -> Tensor:
    """[N, 5] as Ultralytics' data loader gives them: the long side first, at -45 to 135 degrees."""
    x, y, width, height, angle = fit.to_canvas(torch.tensor(targets.rectangles).float()).unbind(1)
    angle = torch.where(width < height, angle + math.pi / 2, angle)
    angle = (angle + math.pi / 4) % math.pi - math.pi / 4
    labels = torch.stack([x, y, width.maximum(height), width.minimum(height), angle], dim=1)
    rows, columns = fit.canvas
    return labels / labels.new_tensor([columns, rows, columns, rows, 1])
