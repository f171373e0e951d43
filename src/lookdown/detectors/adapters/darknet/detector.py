"""A Darknet network as a detector, and the three files that it is kept in."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor, nn

from lookdown.detectors.adapters.darknet import cfg, loss
from lookdown.detectors.adapters.darknet.network import Network
from lookdown.detectors.adapters.darknet.suppression import distance_iou_nms
from lookdown.detectors.adapters.darknet.weights import read_weights, weights_bytes
from lookdown.detectors.adapters.naming import label_numbers
from lookdown.detectors.adapters.resizing import Fit, Size, darknet_letterbox, size_of, stretch
from lookdown.detectors.adapters.selection import every_class, select
from lookdown.detectors.protocols import Candidates
from lookdown.detectors.traits import Traits
from lookdown.errors import LookdownError
from lookdown.runs.atomic import write_bytes
from lookdown.scenes.detections import Detections

REGION_NMS_IOU = 0.4
"""OpenCV builds this into its [region] layer."""
YOLO_NMS_IOU = 0.45
_STRIDE = 32


class DarknetDetector(nn.Module):
    """Fresh weights, in train mode, for the text of a `.cfg`. `source` names that text in errors."""

    cross_entropies = False

    def __init__(self, cfg_text: str, classes: Sequence[str] | None = None, source: str = "cfg") -> None:
        super().__init__()
        self.cfg_text = cfg_text
        self.network = Network(cfg.parse(cfg_text, source))
        head = self.network.heads[0]
        self.classes = label_numbers(head.class_count) if classes is None else list(classes)
        if len(self.classes) != head.class_count:
            raise head.section.error(
                f"has {head.class_count} classes, but {len(self.classes)} are named. "
                "The .names file needs one line for each.",
                "classes",
            )
        self.nms_iou = REGION_NMS_IOU if head.region else YOLO_NMS_IOU
        self.traits = Traits(
            input_px=max(self.network.size),
            input_sides=self.network.size,
            unnamed=classes is None,
            safe_in_bfloat16=True,
        )

    def set_input_size(self, size: Size) -> None:
        """As by editing `height` and `width` in the `.cfg`, which is how Darknet's users do it."""
        if any(side % _STRIDE for side in size):
            raise LookdownError(f"Darknet's input sides are multiples of {_STRIDE}. Give such an --imgsz.")
        net = cfg.parse(self.cfg_text, "cfg")[0]
        lines = self.cfg_text.splitlines(keepends=True)
        for key, side in zip(("height", "width"), size, strict=True):
            lines[net.lines[key] - 1] = f"{key}={side}\n"
        self.cfg_text = "".join(lines)
        weights = self.network.state_dict()
        with torch.random.fork_rng(devices=[]):
            self.network = Network(cfg.parse(self.cfg_text, "cfg")).train(self.training)
        self.network.load_state_dict(weights)
        self.traits = replace(self.traits, input_px=max(size), input_sides=size)

    def predict(self, images: Tensor) -> list[Detections]:
        fit = self._fit(images)
        return self._suppressed(Candidates(*self._decode(fit.deployed(images), fit)), images)

    def candidates(self, images: Tensor) -> Candidates:
        fit = self._fit(images)
        return Candidates(*self._decode(fit.differentiable(images), fit))

    def losses(self, images: Tensor, targets: Sequence[Detections]) -> dict[str, Tensor]:
        fit = self._fit(images)
        joined = Detections.join(targets)
        truth = loss.Truth(
            torch.repeat_interleave(torch.tensor([len(target) for target in targets])).to(images.device),
            torch.tensor(joined.labels, device=images.device),
            fit.to_fractions(torch.tensor(joined.boxes, device=images.device)),
        )
        grids = self.network(fit.differentiable(images))
        return loss.losses(self.network.heads, grids, truth, self.cross_entropies)

    def _suppressed(self, found: Candidates, images: Tensor) -> list[Detections]:
        height, width = size_of(images)
        exponent = self.network.heads[-1].distance_exponent  # Darknet reads the last head's.
        detections = []
        for pair in zip(found.boxes, found.scores, strict=True):
            boxes, labels, scores = every_class(*pair)
            if exponent is None:
                detections.append(select(boxes, labels, scores, self.nms_iou))
            else:
                # Darknet measures the distances in fractions of each side.
                fractions = boxes / boxes.new_tensor([width, height, width, height])
                kept = distance_iou_nms(fractions, labels, scores, self.nms_iou, exponent)
                detections.append(select(boxes[kept], labels[kept], scores[kept]))
        return [each.clipped(width, height) for each in detections]

    def _fit(self, images: Tensor) -> Fit:
        resize = darknet_letterbox if self.network.letterboxed else stretch
        return replace(resize(size_of(images), self.network.size), corners_aligned=True)

    def _decode(self, pixels: Tensor, fit: Fit) -> tuple[Tensor, Tensor, Tensor]:
        """Boxes in the image's pixels, class scores and objectness, over all heads."""
        parts = [
            (grid.boxes.detach(), head.class_scores(grid), grid.logits[..., 4].sigmoid())
            for head, grid in zip(self.network.heads, self.network(pixels), strict=True)
        ]
        boxes, class_scores, objectness = (
            torch.cat([values.flatten(1, 3) for values in column], dim=1)
            for column in zip(*parts, strict=True)
        )
        return fit.from_fractions(boxes), class_scores, objectness


def load(cfg_path: str | Path) -> DarknetDetector:
    """Open NAME.cfg, NAME.weights and, if it is there, NAME.names."""
    path = Path(cfg_path)
    names = path.with_suffix(".names")
    try:
        lines = _text(names).splitlines() if names.exists() else None
        classes = None if lines is None else [line.strip() for line in lines if line.strip()]
        detector = DarknetDetector(_text(path), classes, str(path))
        read_weights(detector.network, path.with_suffix(".weights"))
    except OSError as error:
        raise LookdownError(
            f"Cannot read {error.filename}: {error.strerror}. "
            "A Darknet model is NAME.cfg with NAME.weights beside it."
        ) from error
    return detector.eval()


def save(detector: DarknetDetector, cfg_path: Path) -> list[Path]:
    """Write the files that `load` and Darknet itself read."""
    files = {cfg_path: detector.cfg_text.encode()}
    files[cfg_path.with_suffix(".weights")] = weights_bytes(detector.network)
    if not detector.traits.unnamed:
        files[cfg_path.with_suffix(".names")] = "".join(f"{name}\n" for name in detector.classes).encode()
    for path, content in files.items():
        write_bytes(path, content)
    return list(files)


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace")
