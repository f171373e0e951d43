"""The feature extractor that `dense` and `faster-rcnn-lite` share: one map, at stride 8 of its own pixels."""

from typing import Self

from torch import Tensor, nn
from torch.nn import functional

from lookdown.detectors.models.scale import rescaled
from lookdown.errors import LookdownError

_STRIDE = 8
_FROZEN = ("conv1.", "bn1.", "layer1.", "conv_stem.")
SCRATCH = "scratch"
"""A small trunk of our own with no pretrained weights, so it needs no download."""


def conv_block(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    """A 3 x 3 convolution, a batch norm and a ReLU."""
    conv = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def timm_model(name: str, **options: object) -> nn.Module:
    """`timm.create_model`, with an error that says what to do without a connection."""
    import timm  # Takes a second, which a detector without it should not pay.

    try:
        return timm.create_model(name, **options)
    except Exception as error:
        raise LookdownError(
            f"Cannot get the timm model {name}: {error}. Check its name and the connection to "
            "huggingface.co. `lookdown train --start scratch` needs no download, and `audit` takes the "
            "result as its --stand-in."
        ) from error


def freeze_first_layers(body: nn.Module) -> None:
    """The earliest pretrained layers are general enough as they are, and the dearest to train."""
    for place, parameter in body.named_parameters():
        if place.startswith(_FROZEN):
            parameter.requires_grad_(False)


def keep_frozen_statistics(body: nn.Module) -> None:
    """Stop the batch norms of frozen layers from following the training batches."""
    for module in body.modules():
        if isinstance(module, nn.BatchNorm2d) and not module.weight.requires_grad:
            module.eval()


class _SmallBody(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(
            conv_block(3, 16, 2), conv_block(16, 32, 2), conv_block(32, 48, 2), conv_block(48, 48)
        )
        self.coarse = nn.Sequential(conv_block(48, 96, 2), conv_block(96, 96), conv_block(96, 96))

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        fine = self.fine(images)
        return fine, self.coarse(fine)


class Trunk(nn.Module):
    """Takes normalised images, and brings them to `scale`. Stride 16 gives context, and stride 8 position."""

    out_channels = 64

    def __init__(self, name: str, pretrained: bool, scale: float = 1) -> None:
        super().__init__()
        self.scale = scale
        self.stride_px = round(_STRIDE / scale)
        """From one cell of its map to the next, in the image's pixels."""
        self.body: nn.Module
        if name == SCRATCH:
            self.body, (fine, coarse) = _SmallBody(), (48, 96)
        else:
            self.body, (fine, coarse) = _body(name, pretrained)
        self.fine = nn.Conv2d(fine, self.out_channels, 1)
        self.coarse = nn.Conv2d(coarse, self.out_channels, 1)
        self.blend = conv_block(self.out_channels, self.out_channels)

    def train(self, mode: bool = True) -> Self:
        """The frozen layers keep their statistics."""
        super().train(mode)
        keep_frozen_statistics(self.body)
        return self

    def forward(self, images: Tensor) -> Tensor:
        fine, coarse = self.body(rescaled(images, self.scale))
        context = functional.interpolate(self.coarse(coarse), scale_factor=2.0)
        return self.blend(self.fine(fine) + context[..., : fine.shape[2], : fine.shape[3]])


def _body(name: str, pretrained: bool) -> tuple[nn.Module, tuple[int, int]]:
    body = timm_model(name, pretrained=pretrained, features_only=True, out_indices=(2, 3))
    info = body.feature_info
    if info.reduction() != [8, 16]:  # type: ignore[operator, union-attr]
        raise LookdownError(f"timm:{name} has no maps at strides 8 and 16. Use a ResNet or a MobileNet.")
    freeze_first_layers(body)
    return body, tuple(info.channels())  # type: ignore[operator, union-attr]
