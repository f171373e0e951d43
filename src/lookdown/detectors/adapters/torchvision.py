"""torchvision's detection families: Faster R-CNN, RetinaNet, FCOS and SSD."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from torchvision.models.detection import FCOS, FasterRCNN, RetinaNet
from torchvision.models.detection.ssd import SSD

from lookdown.detectors.adapters.naming import label_numbers
from lookdown.detectors.adapters.resizing import Size, longest_side
from lookdown.detectors.protocols import SCORE_FLOOR, UNCAPPED, Candidates, worth_keeping
from lookdown.detectors.traits import Traits
from lookdown.errors import LookdownError
from lookdown.scenes.detections import Detections

FAMILIES = (FasterRCNN, RetinaNet, FCOS, SSD)


def last_stage_of(model: Any) -> Any:
    """The part that holds the score cut and the settings of the suppression."""
    return model.roi_heads if isinstance(model, FasterRCNN) else model


def _label_count(model: Any) -> int:
    if isinstance(model, FasterRCNN):
        return model.roi_heads.box_predictor.cls_score.out_features
    head = model.head.classification_head
    return head.num_columns if isinstance(model, SSD) else head.num_classes


class TorchvisionDetector(nn.Module):
    """Takes the model over, and lowers its score cut. Hand it a copy of a model that is the user's."""

    def __init__(self, model: Any, classes: Sequence[str] | None = None) -> None:
        super().__init__()
        self.model: Any = model
        unnamed = classes is None
        count = _label_count(model)
        # Label 0 is the background of a softmax head. In the other heads it is a class, often left unused.
        self._first_label = int(isinstance(model, FasterRCNN | SSD) or len(classes or ()) == count - 1)
        classes = label_numbers(count) if classes is None else classes
        if len(classes) not in (count, count - 1):
            raise LookdownError(
                f"The detector has {count} labels, background included, but {len(classes)} class names "
                f"were given ({', '.join(classes)}). Name every class, in the order of the labels."
            )
        self.classes = list(classes[len(classes) - count + self._first_label :])
        fixed = model.transform.fixed_size
        input_px = (fixed or model.transform.min_size)[-1]
        self.traits = Traits(
            input_px=input_px,
            input_sides=fixed[::-1] if fixed else None,
            unnamed=unnamed,
            safe_in_bfloat16=True,
        )
        last_stage = last_stage_of(model)
        last_stage.score_thresh = SCORE_FLOOR
        last_stage.detections_per_img = UNCAPPED
        if isinstance(model, FasterRCNN):
            # Mask and Keypoint R-CNN are judged on their boxes, and their other losses need other labels.
            last_stage.mask_roi_pool = last_stage.keypoint_roi_pool = None
        # torchvision lays anchors and decodes boxes in the maps' own type: to the nearest 4 px in bfloat16.
        first_stage = model.rpn if isinstance(model, FasterRCNN) else model
        first_stage.anchor_generator.register_forward_pre_hook(_anchors_in_float32)
        first_stage.head.register_forward_hook(_outputs_in_float32)
        self.eval()

    def set_input_size(self, size: Size) -> None:
        """SSD is stretched to this size. The others bring an image's shorter side to it."""
        transform = self.model.transform
        if transform.fixed_size:
            transform.fixed_size = size[::-1]
        else:
            transform.max_size = longest_side(size, transform.min_size[-1], transform.max_size)
            transform.min_size = (min(size),)
        self.traits = replace(self.traits, input_px=min(size), input_sides=size)

    def predict(self, images: Tensor) -> list[Detections]:
        found = []
        for output in self.model(list(images)):
            kept = worth_keeping(output["scores"])
            boxes, labels, scores = (
                output[name][kept].detach().float().cpu() for name in ("boxes", "labels", "scores")
            )
            detections = Detections.of(boxes.numpy(), labels.numpy() - self._first_label, scores.numpy())
            found.append(detections[detections.labels >= 0])
        return found

    def losses(self, images: Tensor, targets: Sequence[Detections]) -> dict[str, Tensor]:
        solid = [target[(target.sizes > 0).all(1)] for target in targets]
        wanted = [
            {
                "boxes": torch.as_tensor(target.boxes, device=images.device),
                "labels": torch.as_tensor(target.labels + self._first_label, device=images.device),
            }
            for target in solid
        ]
        with self._giving_losses():
            losses = self.model(list(images), wanted)
        return {name.removeprefix("loss_"): loss.float() for name, loss in losses.items()}

    @contextmanager
    def _giving_losses(self) -> Iterator[None]:
        """Raise only the flags that select losses: `train()` would also update batch-norm statistics."""
        two_stage = isinstance(self.model, FasterRCNN)
        switched = [self.model, *((self.model.rpn, self.model.roi_heads) if two_stage else ())]
        for module in switched:
            module.training = True
        try:
            yield
        finally:
            for module in switched:
                module.training = self.training

    def features(self, images: Tensor) -> tuple[Any, dict[str, Tensor]]:
        """The resized images and the backbone's maps: all that comes before any box is picked."""
        resized, _ = self.model.transform(list(images))
        features = self.model.backbone(resized.tensors)
        return resized, {"0": features} if isinstance(features, Tensor) else features

    def candidates(self, images: Tensor) -> Candidates:
        resized, features = self.features(images)
        stage = _second_stage if isinstance(self.model, FasterRCNN) else _single_stage
        boxes, scores = stage(self.model, resized, features)
        (height, width), (inner_height, inner_width) = images.shape[2:], resized.image_sizes[0]
        to_image = boxes.new_tensor([width / inner_width, height / inner_height] * 2)
        return Candidates(boxes.detach() * to_image, scores[..., self._first_label :])


def _anchors_in_float32(_: nn.Module, given: tuple[Any, list[Tensor]]) -> Any:
    images, maps = given
    return None if maps[0].dtype == torch.float32 else (images, [each[:0].float() for each in maps])


def _outputs_in_float32(_: nn.Module, __: Any, outputs: Any) -> Any:
    if isinstance(outputs, dict):
        return {name: each.float() for name, each in outputs.items()}
    return tuple([each.float() for each in levels] for levels in outputs)


def _second_stage(model: Any, resized: Any, features: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
    heads = model.roi_heads
    with torch.no_grad():
        proposals, _ = model.rpn(resized, features)
    pooled = heads.box_roi_pool(features, proposals, resized.image_sizes)
    logits, deltas = heads.box_predictor(heads.box_head(pooled))
    scores = logits.float().softmax(-1)
    by_class = heads.box_coder.decode(deltas.detach().float(), proposals)
    # Not `len`, which an ONNX export would fix at the number of proposals in the image that it traces.
    boxes = by_class[torch.arange(scores.shape[0]), scores[:, 1:].argmax(1) + 1]
    counts = [each.shape[0] for each in proposals]
    return pad_sequence(list(boxes.split(counts)), True), pad_sequence(list(scores.split(counts)), True)


def _single_stage(model: Any, resized: Any, features: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
    maps = list(features.values())
    outputs = model.head(maps)
    anchors = model.anchor_generator(resized, maps)
    decode = model.box_coder.decode if isinstance(model, FCOS) else model.box_coder.decode_single
    pairs = zip(outputs["bbox_regression"].detach(), anchors, strict=True)
    boxes = torch.stack([decode(deltas, each) for deltas, each in pairs])
    logits = outputs["cls_logits"]
    if isinstance(model, FCOS):
        return boxes, (logits.sigmoid() * outputs["bbox_ctrness"].sigmoid()).clamp(min=1e-12).sqrt()
    return boxes, logits.softmax(-1) if isinstance(model, SSD) else logits.sigmoid()
