"""Backbones with their necks. Each gives features at strides 8, 16 and 32."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn

from dronesift.models.blocks import ConvBlock, repeats, scaled
from dronesift.models.head import Anchors
from dronesift.models.yolo.blocks import Bottleneck, CrossStage, Focus, PyramidPool, upsample

DARKNET_BLOCKS = 1, 2, 8, 8, 4


class Backbone(nn.Module, ABC):
    stem_channels: int  # what `first_layer` gives and `forward` takes
    channels: list[int]  # of the three outputs
    anchors: Anchors  # the published ones

    @abstractmethod
    def first_layer(self) -> nn.Module:
        """A new layer from one picture to `stem_channels`. The stem decides how many it needs."""


class PathAggregation(nn.Module):
    """FPN down the pyramid, then PAN back up. Lists run in the order that they are used."""

    def __init__(
        self,
        shrink: list[nn.Module],
        top_down: list[nn.Module],
        descend: list[nn.Module],
        bottom_up: list[nn.Module],
        skip_shrunk: bool,
    ) -> None:
        super().__init__()
        self.shrink, self.top_down = nn.ModuleList(shrink), nn.ModuleList(top_down)
        self.descend, self.bottom_up = nn.ModuleList(descend), nn.ModuleList(bottom_up)
        self.skip_shrunk = skip_shrunk  # YOLOv5 carries the halved features across, YOLOv4 the full

    def forward(self, levels: list[Tensor]) -> list[Tensor]:
        x, skips = levels[-1], []
        for finer, shrink, merge in zip(levels[-2::-1], self.shrink, self.top_down, strict=True):
            shrunk = shrink(x)
            skips.append(shrunk if self.skip_shrunk else x)
            x = merge(torch.cat([upsample(shrunk), finer], 1))
        outputs = [x]
        for skip, descend, merge in zip(skips[::-1], self.descend, self.bottom_up, strict=True):
            outputs.append(merge(torch.cat([descend(outputs[-1]), skip], 1)))
        return outputs


def _last_three(stages: nn.ModuleList, x: Tensor) -> list[Tensor]:
    levels = []
    for stage in stages:
        x = stage(x)
        levels.append(x)
    return levels[-3:]


class YoloV5(Backbone):
    """The Focus + SPP + C3 generation. Width 0.5 and depth 0.33 make YOLOv5s."""

    anchors = (
        ((10, 13), (16, 30), (33, 23)),
        ((30, 61), (62, 45), (59, 119)),
        ((116, 90), (156, 198), (373, 326)),
    )

    def __init__(self, width: float, depth: float) -> None:
        super().__init__()
        c1, c2, c3, c4, c5 = (scaled(c, width) for c in (64, 128, 256, 512, 1024))
        self.stem_channels, self.channels = c1, [c3, c4, c5]

        def c3_block(
            inputs: int, outputs: int, blocks: int = 3, residual: bool = False
        ) -> nn.Module:
            half = outputs // 2
            body: list[nn.Module] = [
                Bottleneck(half, half, residual) for _ in range(repeats(blocks, depth))
            ]
            return CrossStage(inputs, half, outputs, body)

        spp = nn.Sequential(ConvBlock(c5, c5 // 2), PyramidPool(), ConvBlock(2 * c5, c5))
        self.stages = nn.ModuleList(
            [
                nn.Sequential(ConvBlock(c1, c2, 3, 2), c3_block(c2, c2, 3, residual=True)),
                nn.Sequential(ConvBlock(c2, c3, 3, 2), c3_block(c3, c3, 9, residual=True)),
                nn.Sequential(ConvBlock(c3, c4, 3, 2), c3_block(c4, c4, 9, residual=True)),
                nn.Sequential(ConvBlock(c4, c5, 3, 2), spp, c3_block(c5, c5)),
            ]
        )
        self.neck = PathAggregation(
            shrink=[ConvBlock(c5, c4), ConvBlock(c4, c3)],
            top_down=[c3_block(2 * c4, c4), c3_block(2 * c3, c3)],
            descend=[ConvBlock(c3, c3, 3, 2), ConvBlock(c4, c4, 3, 2)],
            bottom_up=[c3_block(2 * c3, c4), c3_block(2 * c4, c5)],
            skip_shrunk=True,
        )

    def first_layer(self) -> nn.Module:
        return Focus(self.stem_channels)

    def forward(self, x: Tensor) -> list[Tensor]:
        return self.neck(_last_three(self.stages, x))


class YoloV4(Backbone):
    """CSPDarknet53, SPP and PANet. Width 1 and depth 1 make the published network."""

    anchors = (
        ((12, 16), (19, 36), (40, 28)),
        ((36, 75), (76, 55), (72, 146)),
        ((142, 110), (192, 243), (459, 401)),
    )

    def __init__(self, width: float, depth: float) -> None:
        super().__init__()
        widths = [scaled(c, width) for c in (32, 64, 128, 256, 512, 1024)]
        c0, _, c2, c3, c4, c5 = widths
        self.stem_channels, self.channels = c0, [c3, c4, c5]
        self.stages = nn.ModuleList(
            _darknet_stage(inputs, outputs, repeats(blocks, depth), first=number == 0)
            for number, ((inputs, outputs), blocks) in enumerate(
                zip(pairwise(widths), DARKNET_BLOCKS, strict=True)
            )
        )
        spp = nn.Sequential(_alternate(c5, c4, 3), PyramidPool(), _alternate(4 * c4, c4, 3))
        self.laterals = nn.ModuleList([ConvBlock(c3, c2), ConvBlock(c4, c3), spp])
        self.neck = PathAggregation(
            shrink=[ConvBlock(c4, c3), ConvBlock(c3, c2)],
            top_down=[_alternate(2 * c3, c3, 5), _alternate(2 * c2, c2, 5)],
            descend=[ConvBlock(c2, c3, 3, 2), ConvBlock(c3, c4, 3, 2)],
            bottom_up=[_alternate(2 * c3, c3, 5), _alternate(2 * c4, c4, 5)],
            skip_shrunk=False,
        )
        self.widen = nn.ModuleList(ConvBlock(a, b, 3) for a, b in pairwise([c2, c3, c4, c5]))

    def first_layer(self) -> nn.Module:
        return ConvBlock(3, self.stem_channels, 3, activation=nn.Mish)

    def forward(self, x: Tensor) -> list[Tensor]:
        levels = _last_three(self.stages, x)
        levels = self.neck([layer(x) for layer, x in zip(self.laterals, levels, strict=True)])
        return [layer(x) for layer, x in zip(self.widen, levels, strict=True)]


class YoloV3(Backbone):
    """Darknet-53 and FPN. Width 1 and depth 1 make the published network."""

    anchors = YoloV5.anchors

    def __init__(self, width: float, depth: float) -> None:
        super().__init__()
        widths = [scaled(c, width) for c in (32, 64, 128, 256, 512, 1024)]
        c0, _, c2, c3, c4, c5 = widths
        self.stem_channels, self.channels = c0, [c3, c4, c5]
        self.stages = nn.ModuleList(
            nn.Sequential(
                ConvBlock(inputs, outputs, 3, 2),
                *(Bottleneck(outputs, outputs // 2) for _ in range(repeats(blocks, depth))),
            )
            for (inputs, outputs), blocks in zip(pairwise(widths), DARKNET_BLOCKS, strict=True)
        )
        self.coarsest = _alternate(c5, c4, 5)
        self.shrink = nn.ModuleList([ConvBlock(c4, c3), ConvBlock(c3, c2)])
        self.top_down = nn.ModuleList([_alternate(c3 + c4, c3, 5), _alternate(c2 + c3, c2, 5)])
        self.widen = nn.ModuleList(ConvBlock(a, b, 3) for a, b in pairwise([c2, c3, c4, c5]))

    def first_layer(self) -> nn.Module:
        return ConvBlock(3, self.stem_channels, 3)

    def forward(self, x: Tensor) -> list[Tensor]:
        *finer, coarsest = _last_three(self.stages, x)
        levels = [self.coarsest(coarsest)]
        for skip, shrink, merge in zip(finer[::-1], self.shrink, self.top_down, strict=True):
            levels.insert(0, merge(torch.cat([upsample(shrink(levels[0])), skip], 1)))
        return [layer(x) for layer, x in zip(self.widen, levels, strict=True)]


def _darknet_stage(inputs: int, outputs: int, blocks: int, first: bool) -> nn.Module:
    hidden = outputs if first else outputs // 2
    body: list[nn.Module] = [
        Bottleneck(hidden, outputs // 2, activation=nn.Mish) for _ in range(blocks)
    ]
    body.append(ConvBlock(hidden, hidden, activation=nn.Mish))
    return nn.Sequential(
        ConvBlock(inputs, outputs, 3, 2, nn.Mish),
        CrossStage(outputs, hidden, outputs, body, nn.Mish),
    )


def _alternate(inputs: int, outputs: int, layers: int) -> nn.Module:
    """1x1 to `outputs`, then 3x3 to twice that and 1x1 back, for an odd number of layers."""
    stack = [ConvBlock(inputs, outputs)]
    for _ in range(layers // 2):
        stack += [ConvBlock(outputs, 2 * outputs, 3), ConvBlock(2 * outputs, outputs)]
    return nn.Sequential(*stack)


BACKBONES: dict[str, Callable[[float, float], Backbone]] = {
    "yolov3": YoloV3,
    "yolov4": YoloV4,
    "yolov5": YoloV5,
}
