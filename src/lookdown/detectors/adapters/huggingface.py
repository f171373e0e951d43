"""Hugging Face detectors of the DETR, RT-DETR and YOLOS families."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from safetensors import SafetensorError
from torch import Tensor, nn
from torchvision.ops import box_convert

from lookdown.detectors.adapters.naming import label_numbers
from lookdown.detectors.adapters.resizing import Fit, Size, longest_side, size_of, to_bytes
from lookdown.detectors.adapters.selection import select
from lookdown.detectors.adapters.true_gradient import true_gradient
from lookdown.detectors.protocols import Candidates
from lookdown.detectors.traits import Traits
from lookdown.errors import LookdownError, import_extra
from lookdown.scenes.detections import Detections

DETR_FAMILIES = ("detr", "yolos")
RT_DETR_FAMILIES = ("rt_detr", "rt_detr_v2")


class HuggingFaceDetector(nn.Module):
    """A transformers model with its image processor, whose steps are redone here to keep the gradient."""

    def __init__(self, model: Any, processor: Any) -> None:
        super().__init__()
        self.model = model
        self.processor = processor
        self.real_time = model.config.model_type in RT_DETR_FAMILIES
        self.classes = _class_names(model.config)
        size = processor.size
        self.traits = Traits(
            input_px=(size.shortest_edge or size.max_height or size.height) if processor.do_resize else None,
            input_sides=None
            if size.shortest_edge
            else (size.max_height or size.height, size.max_width or size.width),
            unnamed=self.classes == label_numbers(len(self.classes)),
        )
        # Only the last decoder layer is deployed. A copy, since DETR's forward pass reads the flag too.
        self.loss_config = copy.deepcopy(model.config)
        self.loss_config.auxiliary_loss = False

    def set_input_size(self, size: Size) -> None:
        """The processor keeps its own way of resizing: to a size, within one, or by the shorter side."""
        processor = self.processor
        height, width = size
        if processor.size.shortest_edge:
            sides = {
                "shortest_edge": min(size),
                "longest_edge": longest_side(
                    size, processor.size.shortest_edge, processor.size.longest_edge or 0
                )
                or None,
            }
        elif processor.size.max_height:
            sides = {"max_height": height, "max_width": width}
        else:
            sides = {"height": height, "width": width}
        processor.size, processor.do_resize = replace(processor.size, **sides), True
        if processor.pad_size:
            side = sides.get("longest_edge")
            processor.pad_size = replace(processor.pad_size, height=side or height, width=side or width)
        self.traits = replace(self.traits, input_px=min(size), input_sides=size)

    def predict(self, images: Tensor) -> list[Detections]:
        outputs, fit = self(to_bytes(images))
        results = self.processor.post_process_object_detection(outputs, threshold=0.0)
        return [
            select(fit.from_fractions(found["boxes"]), found["labels"], found["scores"]) for found in results
        ]

    def candidates(self, images: Tensor) -> Candidates:
        outputs, fit = self(images)
        boxes = fit.from_fractions(box_convert(outputs.pred_boxes.detach(), "cxcywh", "xyxy"))
        # DETR's last logit means "no object".
        scores = outputs.logits.sigmoid() if self.real_time else outputs.logits.softmax(dim=-1)[..., :-1]
        return Candidates(boxes, scores)

    def losses(self, images: Tensor, targets: Sequence[Detections]) -> dict[str, Tensor]:
        outputs, fit = self(images)
        labels = [_label(target, fit, images.device) for target in targets]
        config = self.loss_config
        with torch.autocast(images.device.type, enabled=False):
            _, terms, _ = self.model.loss_function(
                outputs.logits, labels, images.device, outputs.pred_boxes, config
            )
        if self.real_time:  # Its terms come weighted.
            return {"class": terms["loss_vfl"], "l1": terms["loss_bbox"], "giou": terms["loss_giou"]}
        return {
            "class": terms["loss_ce"],
            "l1": terms["loss_bbox"] * config.bbox_loss_coefficient,
            "giou": terms["loss_giou"] * config.giou_loss_coefficient,
        }

    def forward(self, images: Tensor) -> tuple[SimpleNamespace, Fit]:
        """Logits and boxes in float32, from images of bytes or of floats."""
        inputs, fit = self.prepare(images)
        with true_gradient(images) if self.real_time else nullcontext():
            outputs = self.model(**inputs)
        return SimpleNamespace(logits=outputs.logits.float(), pred_boxes=outputs.pred_boxes.float()), fit

    def prepare(self, images: Tensor) -> tuple[dict[str, Tensor], Fit]:
        """The image processor's steps. Bytes are rounded as it rounds them; floats keep their gradient."""
        processor = self.processor
        pixels = (
            processor.resize(images, processor.size, processor.resample) if processor.do_resize else images
        )
        byte_scale = 1 if images.dtype == torch.uint8 else 255
        pixels = pixels.float() * (byte_scale * (processor.rescale_factor if processor.do_rescale else 1))
        if processor.do_normalize:
            mean, std = (
                pixels.new_tensor(v).view(-1, 1, 1) for v in (processor.image_mean, processor.image_std)
            )
            pixels = (pixels - mean) / std
        padding = processor.pad_size if processor.do_pad else None
        fit = Fit(
            size_of(images), size_of(pixels), (padding.height, padding.width) if padding else size_of(pixels)
        )
        inputs = {"pixel_values": fit.padded(pixels)}
        if padding and self.model.config.model_type != "yolos":
            inputs["pixel_mask"] = fit.padded(torch.ones_like(pixels[:, 0], dtype=torch.long))
        return inputs, fit


def _label(target: Detections, fit: Fit, device: torch.device) -> dict[str, Tensor]:
    boxes = box_convert(fit.to_fractions(torch.tensor(target.boxes, device=device)), "xyxy", "cxcywh")
    return {"class_labels": torch.tensor(target.labels, device=device), "boxes": boxes}


def _class_names(config: Any) -> list[str]:
    """Placeholders become label numbers: COCO's many "N/A" would otherwise be one class."""
    names = (config.id2label.get(label, "N/A") for label in range(config.num_labels))
    return [str(label) if name in ("N/A", f"LABEL_{label}") else name for label, name in enumerate(names)]


def load(model_id_or_folder: str | Path) -> HuggingFaceDetector:
    """Open a folder written by `save_pretrained`, or a model on the Hub. Its own code is never run."""
    name = str(model_id_or_folder)
    transformers = import_extra("transformers", "hf")
    try:
        with _quiet(transformers.logging):
            folder = Path(name) if Path(name).is_dir() else _download(name)
            model = _read_model(transformers, folder, name)
        processor = transformers.AutoImageProcessor.from_pretrained(
            folder, backend="torchvision", trust_remote_code=False
        )
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise LookdownError(
            f"Cannot load hf:{name}: {error}\nIt needs config.json, preprocessor_config.json and "
            "model.safetensors: call save_pretrained on both the model and its image processor."
        ) from error
    return HuggingFaceDetector(model, processor).eval()


@contextmanager
def _quiet(logging: Any) -> Iterator[None]:
    """Its loading report lists harmless extra keys. Missing ones, which matter, are checked here."""
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def _download(model_id: str) -> Path:
    """Fetched apart from loading: given an id with no safetensors, transformers asks the Hub to make some."""
    hub = import_extra("huggingface_hub", "hf")
    try:
        return Path(hub.snapshot_download(model_id, allow_patterns=["*.json", "*.safetensors"]))
    except (OSError, ValueError) as error:
        raise LookdownError(
            f"hf:{model_id} is not a folder, and cannot be fetched from the Hub: {error}\n"
            "Check the name, or give a folder written by save_pretrained."
        ) from error


def _read_model(transformers: Any, folder: Path, name: str) -> Any:
    config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
    if config.model_type not in DETR_FAMILIES + RT_DETR_FAMILIES:
        raise LookdownError(
            f"hf:{name} is a {config.model_type} model, and lookdown reads DETR, RT-DETR and YOLOS. "
            "Wrap it in a function and give file.py:function."
        )
    model, report = transformers.AutoModelForObjectDetection.from_pretrained(
        folder,
        dtype=torch.float32,
        use_safetensors=True,
        trust_remote_code=False,
        attn_implementation=None,  # The default: a config may name a kernel to fetch and run.
        output_loading_info=True,
    )
    if missing := sorted(report["missing_keys"]):
        raise LookdownError(
            f"hf:{name} has no weights for {missing[0]} and {len(missing) - 1} more, which would be random. "
            "Save the whole ...ForObjectDetection model."
        )
    return model
