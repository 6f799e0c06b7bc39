"""The networks, in PyTorch: ClairS-TO's CvT and Bi-GRU on pileups, and VarNet's two on read images.

Each takes the encoder's own arrays and gives one logit for each candidate.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from somacall.evidence.encoding import FLANK, IMAGE_CHANNELS, PILEUP_CHANNELS, ImageShapes
from somacall.models.sizes import Size


def _dense(widths: Sequence[int]) -> nn.Sequential:
    hidden = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*hidden, nn.Linear(widths[-1], 1), nn.Flatten(0))


class Standardizer(nn.Module):
    """Holds features to the range seen in training, centres them and draws in their tails."""

    def __init__(self, features: int) -> None:
        super().__init__()
        for name in ("low", "centre", "high", "scale"):
            self.register_buffer(name, torch.full((features,), float(name == "scale")))

    def adapt(self, features: NDArray[np.float32], rescale: bool) -> None:
        """Take in the range of these features. Weights that are already trained need their old scale."""
        values = torch.tensor(features).nan_to_num(torch.nan, torch.nan, torch.nan)
        shares = torch.tensor([0.0002, 0.1, 0.5, 0.9, 0.9998])
        low, lower, centre, upper, high = values.nanquantile(shares, dim=0).nan_to_num()
        if rescale:
            scale = torch.maximum((upper - lower) / 3, (high - low) / 50)
            self.low, self.centre, self.high, self.scale = low, centre, high, torch.where(scale > 0, scale, 1)
        else:
            self.low, self.high = torch.minimum(low, self.low), torch.maximum(high, self.high)

    def forward(self, features: Tensor) -> Tensor:
        known = torch.where(features.isnan(), self.centre, features)
        scores = (torch.minimum(torch.maximum(known, self.low), self.high) - self.centre) / self.scale
        return scores / (1 + scores.abs() / 4)


class PileupNetwork(nn.Module):
    """A body that reads the positions, and a head that also sees the candidate's column and its features."""

    def __init__(self, body: nn.Module, width: int, size: Size, features: int) -> None:
        super().__init__()
        self.body = body
        self.standardizer = Standardizer(features)
        self.dropout = nn.Dropout(0.1)  # no one feature may be leant on: the next chemistry can shift it
        self.head = _dense([2 * width + PILEUP_CHANNELS + features, *size.pileup_dense])

    @staticmethod
    def prepare(tensors: Tensor) -> Tensor:
        """The square root spreads out the small shares, among which a call is decided."""
        return (tensors.float() / 64).sqrt()

    def decide(self, positions: Tensor, features: Tensor) -> Tensor:
        tokens = self.body(positions)
        summary = [tokens[:, tokens.shape[1] // 2], tokens.mean(1), positions[:, FLANK]]
        return self.head(torch.cat([*summary, self.dropout(self.standardizer(features))], 1))

    def forward(self, tensors: Tensor, features: Tensor) -> Tensor:
        return self.decide(self.prepare(tensors), features)


class _TokenConvolution(nn.Conv2d):
    """A convolution along (batch, position, channel). ONNX Runtime's fast paths are two-dimensional."""

    def __init__(self, before: int, after: int, stride: int, groups: int = 1) -> None:
        super().__init__(before, after, (1, 3), (1, stride), (0, 1), groups=groups)

    def forward(self, tokens: Tensor) -> Tensor:
        return super().forward(tokens.transpose(1, 2).unsqueeze(2)).flatten(2).transpose(1, 2)


class _CvtBlock(nn.Module):
    """Attention whose projections are depthwise separable convolutions, strided for keys and values."""

    def __init__(self, width: int, heads: int, expansion: int) -> None:
        super().__init__()
        self.split = (heads, width // heads)
        self.norm = nn.LayerNorm(width)
        self.query = nn.Sequential(_TokenConvolution(width, width, 1, width), nn.Linear(width, width))
        self.memory = nn.Sequential(_TokenConvolution(width, width, 2, width), nn.Linear(width, 2 * width))
        self.output = nn.Linear(width, width)
        inner = expansion * width
        self.feed = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, inner), nn.ReLU(), nn.Linear(inner, width))

    def forward(self, tokens: Tensor) -> Tensor:
        normed = self.norm(tokens)
        query, key, value = (
            part.reshape(part.shape[0], -1, *self.split).transpose(1, 2)
            for part in (self.query(normed), *self.memory(normed).chunk(2, dim=2))
        )
        attention = (query @ key.transpose(2, 3) * self.split[1] ** -0.5).softmax(-1)
        tokens = tokens + self.output((attention @ value).transpose(1, 2).flatten(2))
        return tokens + self.feed(tokens)


def _cvt(size: Size, features: int) -> PileupNetwork:
    layers, before = [], PILEUP_CHANNELS
    for width, heads, blocks in size.cvt_stages:
        layers += [_TokenConvolution(before, width, 2), nn.LayerNorm(width)]
        layers += [_CvtBlock(width, heads, size.cvt_expansion) for _ in range(blocks)]
        before = width
    return PileupNetwork(nn.Sequential(*layers), before, size, features)


class _BiGru(nn.Module):
    def __init__(self, size: Size) -> None:
        super().__init__()
        self.step = size.gru_stride * PILEUP_CHANNELS
        widths = [size.gru_widths[0], *(2 * width for width in size.gru_widths[:-1])]
        self.stem = nn.Sequential(nn.Linear(self.step, widths[0]), nn.LayerNorm(widths[0]))
        self.layers = nn.ModuleList(
            nn.GRU(before, width, bidirectional=True) for before, width in zip(widths, size.gru_widths, strict=True)
        )

    def forward(self, positions: Tensor) -> Tensor:
        steps = self.stem(positions.reshape(positions.shape[0], -1, self.step)).transpose(0, 1).float()
        with torch.autocast(positions.device.type, enabled=False):  # rounding adds up along a recurrence
            for layer in self.layers:
                steps = layer(steps)[0]
        return steps.transpose(0, 1)


class ImageNetwork(nn.Module):
    """Rows are reads, so they are averaged; columns tell tumor from normal, so they stay apart."""

    def __init__(self, layers: Sequence[nn.Module], shape: Sequence[int], size: Size) -> None:
        super().__init__()
        self.body = nn.Sequential(*layers)
        with torch.no_grad():
            _, channels, _, columns = self.body.eval()(torch.zeros(1, IMAGE_CHANNELS + 1, *shape)).shape
        self.head = _dense([channels * columns, *size.image_dense])
        self.train()

    @staticmethod
    def prepare(images: Tensor) -> Tensor:
        """Add a last channel that marks where a read differs from the reference."""
        pixels = images.float()
        base, reference = pixels[..., :1], pixels[..., -1:]
        differs = ((base - reference).abs() * base).clamp(max=1)
        return torch.cat([pixels / 255, 2 * differs], 3).permute(0, 3, 1, 2)

    def decide(self, pixels: Tensor) -> Tensor:
        return self.head(self.body(pixels).mean(2).flatten(1))

    def forward(self, images: Tensor) -> Tensor:
        return self.decide(self.prepare(images))


def _block(before: int, after: int, kernel: int = 3, row_stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(before, after, kernel, (row_stride, 1), kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(after), nn.ReLU())


class _Inception(nn.Module):
    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        part = after // 4
        self.branches = nn.ModuleList(
            [
                _block(before, part, 1),
                nn.Sequential(_block(before, part, 1), _block(part, part)),
                nn.Sequential(_block(before, part, 1), _block(part, part), _block(part, part)),
                nn.Sequential(nn.MaxPool2d(3, 1, 1), _block(before, part, 1)),
            ]
        )

    def forward(self, pixels: Tensor) -> Tensor:
        return torch.cat([branch(pixels) for branch in self.branches], 1)


def _image_network(kind: str, shape: Sequence[int], size: Size) -> ImageNetwork:
    if kind == "snv":
        (stem, *stages), module = size.convolution_stages, _block
    else:
        stem, stages, module = size.inception_stem, list(size.inception_stages), _Inception  # type: ignore[assignment]
    layers = [_block(IMAGE_CHANNELS + 1, stem[0], row_stride=size.image_row_stride)]
    layers += [_block(*pair) for pair in pairwise(stem)]
    before = stem[-1]
    for widths in stages:
        layers += [nn.AvgPool2d(2), *(module(*pair) for pair in pairwise([before, *widths]))]
        before = widths[-1]
    return ImageNetwork(layers, shape, size)


def build_network(kind: str, name: str, size: Size, shapes: ImageShapes | None, features: int) -> nn.Module:
    """An untrained network. `name` is one of a bundle's NETWORKS."""
    if name == "image":
        return _image_network(kind, getattr(shapes, kind), size)
    if name == "affirmative":
        return _cvt(size, features)
    return PileupNetwork(_BiGru(size), 2 * size.gru_widths[-1], size, features)
