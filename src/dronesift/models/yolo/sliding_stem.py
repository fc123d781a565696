"""A detector's input layer over a sliding window, with each picture's features computed once."""

from collections.abc import Hashable
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from dronesift.models.device import upload
from dronesift.models.inputs import flow_pictures, flows_between, resized, uploaded
from dronesift.models.model import Model
from dronesift.models.yolo.stems import WindowStem, normalise
from dronesift.video.frame import Frame


class SlidingStem:
    """Gives what `model.detector.stem` gives for a window, with BatchNorm folded.

    Features stay in the slots of one tensor, where they were first put. As the window slides, it is
    the 1x1 convolution's small weights that are rearranged to match, so nothing large is copied.
    """

    def __init__(self, model: Model) -> None:
        self.card, self.device, self._stem = model.card, model.device, model.detector.stem
        self._uploaded: dict[int, Tensor] = {}
        self._slot_of: dict[Hashable, int] = {}
        self._slots: Tensor | None = None  # (1, pictures * channels, h, w)

    def __call__(self, window: list[Frame]) -> Tensor:
        self._uploaded = {
            f.index: self._uploaded[f.index]
            if f.index in self._uploaded
            else uploaded(f, self.device)
            for f in window
        }
        stem, indices = self._stem, [frame.index for frame in window]
        if not isinstance(stem, WindowStem):
            return stem(resized(self._uploaded[indices[0]], self.card.model.resize)[None])

        keys = [*indices, *(pairwise(indices) if stem.flow else ())]
        self._slot_of = {key: slot for key, slot in self._slot_of.items() if key in keys}
        slots = [self._slot(key, stem) for key in keys]
        conv, _, activation = stem.reduce
        assert isinstance(conv, nn.Conv2d) and self._slots is not None
        # At a clip's ends a picture repeats. Its slot then gets the sum of their weights.
        weights = conv.weight.view(conv.out_channels, len(keys), -1)
        arranged = torch.zeros_like(weights).index_add_(
            1, upload(torch.tensor(slots), self.device), weights
        )
        return activation(functional.conv2d(self._slots, arranged.view_as(conv.weight), conv.bias))

    def _slot(self, key: int | tuple[int, int], stem: WindowStem) -> int:
        if key in self._slot_of:
            return self._slot_of[key]
        if isinstance(key, int):
            layer, picture = stem.frame, self._uploaded[key]
        else:
            assert stem.flow and self.card.flow
            pair = torch.cat([self._uploaded[index] for index in key])
            layer, picture = stem.flow, flow_pictures(flows_between(pair, self.card.flow))
        features = layer(normalise(resized(picture, self.card.model.resize)))
        pictures, (_, channels, height, width) = self.card.model.pictures, features.shape
        if self._slots is None:
            self._slots = features.new_zeros(1, height, width, pictures * channels).permute(
                0, 3, 1, 2
            )
        slot = self._slot_of[key] = min(set(range(pictures)) - set(self._slot_of.values()))
        self._slots[:, slot * channels : (slot + 1) * channels] = features
        return slot
