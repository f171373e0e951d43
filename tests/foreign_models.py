"""Tiny seeded random detectors, written in other libraries' own formats."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional

from lookdown.detectors.adapters import darknet
from lookdown.detectors.adapters.ultralytics import import_ultralytics

CLASSES = ["car", "van", "truck", "bus"]
SIDE = 96


def pictures(count, height, width, seed=0):
    """Coloured blobs and fine grain, on the 8-bit levels that a file would hold."""
    rng = torch.Generator().manual_seed(seed)
    blobs = torch.rand(count, 3, height // 8, width // 8, generator=rng)
    grain = torch.rand(count, 3, height, width, generator=rng)
    images = 0.8 * functional.interpolate(blobs, (height, width), mode="bilinear") + 0.2 * grain
    return (images * 255).round() / 255


def calibrate(model, run, shift=0.2):
    """Give batch norms real statistics: with the defaults, a random network ignores its input.

    A deep one needs a large `shift`, which keeps its activations nearly linear, or it is chaotic.
    """
    norms = [module for module in model.modules() if isinstance(module, nn.BatchNorm2d)]
    model.eval()
    for norm in norms:
        nn.init.uniform_(norm.weight, 0.2, 0.3)
        nn.init.normal_(norm.bias, shift, 0.1)
        norm.momentum = 1.0
        norm.train()
    with torch.no_grad():
        run(pictures(8, SIDE, SIDE, seed=1))
    for norm in norms:
        norm.momentum = 0.1
    model.eval()


def standardise(layers, run, mean, spread):
    """Rescale last layers so that each output has this mean and spread over the sample pictures."""

    def rescale(layer, _, output):
        values = output.movedim(1, -1) if isinstance(layer, nn.Conv2d) else output
        values = values.flatten(0, -2)
        gain = spread / values.std(dim=0)
        layer.weight.mul_(gain.view(-1, *[1] * (layer.weight.ndim - 1)))
        layer.bias.copy_((layer.bias - values.mean(dim=0)) * gain + mean)

    hooks = [layer.register_forward_hook(rescale) for layer in layers]
    with torch.no_grad():
        run(pictures(8, SIDE, SIDE, seed=1))
    for hook in hooks:
        hook.remove()


@torch.random.fork_rng(devices=[])
def write_ultralytics(config, folder, channels=3, scale=(0.33, 0.125, 1024)):
    tasks = import_ultralytics().nn.tasks
    torch.manual_seed(0)
    layout = tasks.yaml_model_load(config) | {"scales": {"n": list(scale)}}
    kinds = {"obb": tasks.OBBModel, "segment": tasks.SegmentationModel, "pose": tasks.PoseModel}
    task = tasks.guess_model_task(layout)
    kind = kinds.get(task, tasks.DetectionModel)
    model = kind(layout, ch=channels, nc=len(CLASSES), verbose=False)

    def run(images):
        model(images[:, :channels])

    calibrate(model, run, shift=2.0)
    head = model.model[-1]
    # Falling odds over the distance bins give boxes a few cells wide.
    reach = -0.7 * torch.arange(head.reg_max).repeat(4) if head.reg_max > 1 else 1.5
    for branch in [head.one2many] + ([head.one2one] if hasattr(head, "one2one_cv2") else []):
        standardise([level[-1] for level in branch["box_head"]], run, reach, 0.3)
        standardise([level[-1] for level in branch["cls_head"]], run, -3.0, 1.5)
        standardise([level[-1] for level in branch.get("angle_head", ())], run, 0.0, 1.0)
    return _write_checkpoint(model, folder / f"{Path(config).stem}.pt", task=task)


@torch.random.fork_rng(devices=[])
def write_ultralytics_rt_detr(folder, classes=CLASSES):
    torch.manual_seed(0)
    # Strides 8, 16 and 32; then a decoder 32 wide, with 20 queries and 2 layers.
    backbone = [[-1, 1, "Conv", [width, 3, 2]] for width in (8, 8, 16, 16, 32)]
    head = [[[2, 3, 4], 1, "RTDETRDecoder", ["nc", 32, 20, 4, 2, 2, 32]]]
    layout = {"nc": len(classes), "backbone": backbone, "head": head}
    model = import_ultralytics().nn.tasks.RTDETRDetectionModel(layout, nc=len(classes), verbose=False)
    for parameter in model.parameters():
        if parameter.ndim > 1 and not parameter.any():
            nn.init.normal_(parameter, std=0.05)
    calibrate(model, model)
    standardise([model.model[-1].dec_score_head[-1]], model, -2.0, 1.5)
    return _write_checkpoint(model, folder / "rtdetr.pt", classes)


def _write_checkpoint(model, path, classes=CLASSES, task="detect"):
    model.names = dict(enumerate(classes))
    torch.save({"model": model, "train_args": {"imgsz": SIDE, "task": task}}, path)
    return str(path)


def _hugging_face_parts(family):
    import transformers as hf

    shared = {"id2label": dict(enumerate(CLASSES))}
    stages = {"embedding_size": 8, "hidden_sizes": [8, 16, 32, 32], "depths": [1] * 4, "layer_type": "basic"}
    edges = {"shortest_edge": SIDE, "longest_edge": 128}
    transformer = shared | {"d_model": 32, "num_queries": 20, "encoder_layers": 1, "decoder_layers": 2}
    transformer |= {"encoder_ffn_dim": 32, "decoder_ffn_dim": 32}
    transformer |= {"encoder_attention_heads": 2, "decoder_attention_heads": 2}
    if family == "detr":
        backbone = hf.ResNetConfig(**stages, out_features=["stage3"])
        config = hf.DetrConfig(backbone_config=backbone, init_std=0.2, **transformer)
        return hf.DetrForObjectDetection(config), hf.DetrImageProcessor(size=edges)
    if family == "yolos":
        sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
        config = hf.YolosConfig(
            image_size=[SIDE, SIDE], num_detection_tokens=20, initializer_range=0.2, **sizes, **shared
        )
        return hf.YolosForObjectDetection(config), hf.YolosImageProcessor(size=edges)
    backbone = hf.RTDetrResNetConfig(**stages, out_indices=[2, 3, 4])
    widths = {"encoder_in_channels": [16, 32, 32], "encoder_hidden_dim": 32, "decoder_in_channels": [32] * 3}
    kind = hf.RTDetrV2Config if family == "rt-detr-v2" else hf.RTDetrConfig
    config = kind(backbone_config=backbone, freeze_backbone_batch_norms=False, **widths, **transformer)
    model = hf.AutoModelForObjectDetection.from_config(config)
    return model, hf.RTDetrImageProcessor(size={"height": SIDE, "width": SIDE})


@torch.random.fork_rng(devices=[])
def write_hugging_face(family, folder):
    torch.manual_seed(0)
    model, processor = _hugging_face_parts(family)
    # Fresh models have blank tokens and box layers, which would make every query give the same answer.
    for name, parameter in model.named_parameters():
        if name.endswith(("detection_tokens", "query_position_embeddings.weight")):
            nn.init.normal_(parameter, std=2.0)
        elif parameter.ndim > 1 and not parameter.any():
            nn.init.normal_(parameter, std=0.05)

    def run(images):
        model(processor(images, do_rescale=False, return_tensors="pt")["pixel_values"])

    calibrate(model, run)
    if family.startswith("rt-detr"):
        standardise([model.model.decoder.class_embed[-1]], run, -2.0, 1.5)
    else:
        classifier = model.class_labels_classifier
        standardise([classifier if family == "detr" else classifier.layers[-1]], run, 0.0, 1.5)
        standardise([model.bbox_predictor.layers[-1]], run, torch.tensor([0, 0, -1.2, -1.2]), 0.7)
    model.save_pretrained(folder / family)
    processor.save_pretrained(folder / family)
    return f"hf:{folder / family}"


def section(kind, **options):
    return f"[{kind}]\n" + "".join(f"{key}={value}\n" for key, value in options.items()) + "\n"


def conv(filters, size=3, stride=1, activation="leaky"):
    options = {"filters": filters, "size": size, "stride": stride, "pad": 1, "activation": activation}
    return section("convolutional", batch_normalize=1, **options)


def last_conv(anchors, activation="linear"):
    filters = anchors * (5 + len(CLASSES))
    return section("convolutional", filters=filters, size=1, stride=1, pad=1, activation=activation)


def region_cfg(**net):
    """YOLT in miniature: stride 16, five anchors and a passthrough from stride 8."""
    pool = section("maxpool", size=2, stride=2)
    anchors = "0.6,0.6, 1.2,0.8, 0.8,1.4, 1.8,1.8, 3,2.5"
    return "".join([
        section("net", **{"width": SIDE, "height": SIDE, "channels": 3} | net),
        conv(8), pool, conv(8), pool, conv(16), pool,
        conv(16), conv(8, 1), conv(16), pool,
        conv(32), conv(16, 1), conv(32),
        section("route", layers=-5), section("reorg", stride=2), section("route", layers="-1,-3"),
        conv(32), last_conv(5),
        section("region", anchors=anchors, classes=4, coords=4, num=5, softmax=1, object_scale=5, rescore=1),
    ])  # fmt: skip


def yolo_cfg(activation="linear", net=None, **head):
    """Two heads, and every kind of layer in YOLOv3, YOLOv4 and their tiny forms."""
    head = {"anchors": "8,8, 14,10, 10,16, 20,20, 34,24, 28,40", "classes": 4, "num": 6} | head
    return "".join([
        section("net", **{"width": SIDE, "height": SIDE, "channels": 3} | (net or {})),
        conv(8, stride=2), conv(16, stride=2, activation="mish"),
        section("route", layers=-1, groups=2, group_id=1), conv(8), conv(8, activation="logistic"),
        section("shortcut", **{"from": -2}, activation="linear"), section("route", layers="-1,1"),
        section("maxpool", size=2, stride=2), conv(16),
        conv(32, stride=2), section("maxpool", size=2, stride=1), conv(16, 1),
        section("maxpool", size=5, stride=1), section("route", layers="-1,-2"), conv(32),
        last_conv(3, activation), section("yolo", mask="3,4,5", **{"scale_x_y": 1.05} | head),
        section("route", layers=-3), conv(8, 1), section("upsample", stride=2),
        section("route", layers="-1,8"), conv(16),
        last_conv(3, activation), section("yolo", mask="0,1,2", **{"scale_x_y": 1.2} | head),
    ])  # fmt: skip


@torch.random.fork_rng(devices=[])
def write_darknet(name, text, folder):
    torch.manual_seed(0)
    detector = darknet.DarknetDetector(text, CLASSES)
    calibrate(detector, detector.candidates)
    layers = list(detector.network.layers)
    for head in detector.network.heads:
        mean = torch.tensor([0, 0, 0, 0, -3.0, 0, 0, 0, 0]).repeat(len(head.mask))
        spread = torch.tensor([1, 1, 0.3, 0.3, 1.5, 1.5, 1.5, 1.5, 1.5]).repeat(len(head.mask))
        standardise([layers[layers.index(head) - 1].conv], detector.candidates, mean, spread)
    darknet.save(detector, folder / f"{name}.cfg")
    return str(folder / f"{name}.cfg")


DIFFERENTIABLE: dict[str, Callable[[Path], str]] = {
    "yolov8": partial(write_ultralytics, "yolov8n.yaml"),
    "yolo11": partial(write_ultralytics, "yolo11n.yaml"),
    "yolo26": partial(write_ultralytics, "yolo26n.yaml"),
    "yolo11-obb": partial(write_ultralytics, "yolo11n-obb.yaml"),
    "ultralytics-rt-detr": write_ultralytics_rt_detr,
    "detr": partial(write_hugging_face, "detr"),
    "rt-detr": partial(write_hugging_face, "rt-detr"),
    "yolos": partial(write_hugging_face, "yolos"),
    "darknet-region": partial(write_darknet, "region", region_cfg()),
    "darknet-yolo": partial(write_darknet, "yolo", yolo_cfg()),
}
"""Each writes its model into a folder and returns the DETECTOR argument that opens it."""
