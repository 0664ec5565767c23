"""The pyramid's shuffled matrix products are the convolutions that they stand for."""

import pytest
import torch
from torch.nn import functional

from rungwise.core.errors import UsageError
from rungwise.policies.encoder import PyramidNet
from rungwise.policies.spaces import Scale

PIXELS = Scale(centre=(128,), spread=(64,))


def test_it_equals_strided_convolutions_and_leaves_the_pictures_alone():
    torch.manual_seed(0)
    network = PyramidNet((32, 48), PIXELS, width=8)
    images = torch.randint(256, (3, 32, 48, 3), dtype=torch.uint8)
    token = network(images)
    grid = (images.permute(0, 3, 1, 2) - 128.0) / 64
    for layer, side in zip(network.layers, (4, 2, 2), strict=True):
        kernel = layer.weight.view(layer.out_features, side, side, -1).permute(0, 3, 1, 2)
        grid = functional.conv2d(grid, kernel, layer.bias, stride=side).relu()
    expected = network.out(grid.permute(0, 2, 3, 1).flatten(1))
    torch.testing.assert_close(token, expected)


def test_a_side_that_it_cannot_divide_is_refused():
    with pytest.raises(UsageError, match=r"multiples of 16, not \(24, 24\)"):
        PyramidNet((24, 24), PIXELS, width=8)
