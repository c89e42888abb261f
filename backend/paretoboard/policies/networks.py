"""The architecture of every neural learner: observation normalisation, an encoder, then FiLM-conditioned layers."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from paretoboard.environments.spaces import IMAGE_SIDE, ObservationCodec

MAX_CATEGORIES = 128  # an integer column with more values than this gets no one-hot encoding
CLIP_STD_COUNT = 10.0  # normalised observations are clipped to this many standard deviations
MAX_PRESERVED_STD_RATIO = 4.0  # in one update of the statistics
MAX_INPUT_WEIGHT_GROWTH = 4.0  # relative to initialisation; see `FiLMLayer.rescale_inputs`


class ObservationNormalizer(nn.Module):
    """Standardises each column by running statistics, and adds a one-hot encoding for small integer columns."""

    mean: Tensor
    variance: Tensor
    count: Tensor
    min_variance: Tensor
    columns: Tensor
    categories: Tensor

    def __init__(self, observations: ObservationCodec) -> None:
        super().__init__()
        self.is_image = observations.channels > 0
        span = observations.high - observations.low
        one_hot_columns = np.flatnonzero(observations.is_integer & (span > 1) & (span < MAX_CATEGORIES))
        one_hot_pairs = [
            (column, observations.low[column] + k) for column in one_hot_columns for k in range(int(span[column]) + 1)
        ]
        self.size = observations.size + len(one_hot_pairs)
        columns = torch.tensor([column for column, _ in one_hot_pairs], dtype=torch.long)
        self.register_buffer("columns", columns, persistent=False)
        # `categories` and `mean` have the observations' dtype, so float64 is compared and centred before rounding.
        categories = np.array([value for _, value in one_hot_pairs], dtype=observations.dtype)
        self.register_buffer("categories", torch.from_numpy(categories), persistent=False)
        self.register_buffer("mean", torch.from_numpy(np.zeros(observations.size, dtype=observations.dtype)))
        self.register_buffer("variance", torch.ones(observations.size))
        self.register_buffer("count", torch.zeros(()))
        # Without a lower bound, a rarely set binary flag would be normalised to a huge value.
        min_variance = torch.tensor(np.where(observations.is_integer, 0.25, 1e-8)).float()
        self.register_buffer("min_variance", min_variance, persistent=False)

    def update_statistics(self, observations: Tensor) -> None:
        """Merges a batch into the running statistics (Chan, Golub and LeVeque 1979)."""
        variance, mean = torch.var_mean(observations, dim=0, correction=0)
        self.count += len(observations)
        batch_fraction = len(observations) / self.count
        shift = mean - self.mean
        self.variance += batch_fraction * (variance - self.variance) + batch_fraction * (1 - batch_fraction) * shift**2
        self.mean += batch_fraction * shift

    @torch.no_grad()
    def update_statistics_preserving_outputs(self, observations: Tensor, *networks: "ConditionedNetwork") -> None:
        """`update_statistics`, with the first layer of each of `networks` adjusted to keep its outputs.

        A target network or a policy that is fitted to old data would otherwise drift with the statistics.
        """
        if self.is_image:  # never clipped, so their mean can stay
            return
        old_mean = self.mean.clone()
        old_std = (self.variance + self.min_variance).sqrt()
        self.update_statistics(observations)
        std = (self.variance + self.min_variance).sqrt()
        # After a jump, most of a column's range is new. Its old function, extrapolated, would saturate the units there.
        is_gradual = std <= MAX_PRESERVED_STD_RATIO * old_std
        std_ratio = torch.where(is_gradual, std / old_std, 1)
        mean_shift = is_gradual * (self.mean - old_mean).to(std.dtype) / std
        for network in networks:
            network.get_submodule("layers.0").rescale_inputs(std_ratio, mean_shift)  # type: ignore[operator]

    def copy_statistics(self, source: "ObservationNormalizer") -> None:
        self.mean.copy_(source.mean)
        self.variance.copy_(source.variance)
        self.count.copy_(source.count)

    def forward(self, observations: Tensor) -> Tensor:
        centered = (observations - self.mean).to(self.variance.dtype)
        if self.is_image:
            return centered / 32  # subtracting the mean image removes the background
        standardized = (centered * (self.variance + self.min_variance).rsqrt()).clamp(-CLIP_STD_COUNT, CLIP_STD_COUNT)
        if len(self.columns) == 0:
            return standardized
        one_hot = observations.index_select(1, self.columns) == self.categories
        return torch.cat([standardized, one_hot.to(standardized.dtype)], dim=1)


class ConvEncoder(nn.Sequential):
    size = 32 * (IMAGE_SIDE // 8) ** 2

    def __init__(self, channels: int) -> None:
        super().__init__(nn.Conv2d(channels, 16, 4, 4), nn.ReLU(), nn.Conv2d(16, 32, 4, 2, 1), nn.ReLU(), nn.Flatten())
        self.channels = channels

    def forward(self, observations: Tensor) -> Tensor:
        return super().forward(observations.view(-1, IMAGE_SIDE, IMAGE_SIDE, self.channels).permute(0, 3, 1, 2))


class FiLMLayer(nn.Module):
    """A hidden layer whose units the conditioning scales and shifts (FiLM; Perez et al. 2018).

    A network learns to ignore a conditioning that is only concatenated to its input.
    """

    def __init__(self, input_size: int, conditioning_size: int, output_size: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(input_size, output_size) * input_size**-0.5)
        gain, shift = torch.randn(2, conditioning_size + 1, output_size) * 0.3 * conditioning_size**-0.5
        gain[-1] = 1
        self.gain, self.shift = nn.Parameter(gain), nn.Parameter(shift)

    def rescale_inputs(self, std_ratio: Tensor, mean_shift: Tensor) -> None:
        """Keeps the outputs when the first inputs change from x to x / std_ratio - mean_shift.

        A row of weights grows only up to a bound, or inputs that were clipped until now would give huge outputs.
        """
        weight = self.weight[: len(std_ratio)]
        max_rms = MAX_INPUT_WEIGHT_GROWTH * len(self.weight) ** -0.5
        max_ratio = (max_rms * weight.square().mean(1).rsqrt()).clamp(min=1)
        weight *= torch.minimum(std_ratio, max_ratio)[:, None]
        self.shift.add_(self.gain * (mean_shift @ weight))

    def forward(self, inputs: Tensor, conditioning: Tensor) -> Tensor:
        """The conditioning's last column is 1, which gives gain and shift their biases."""
        return torch.addcmul(conditioning @ self.shift, inputs @ self.weight, conditioning @ self.gain).relu_()


class NoisyLinear(nn.Linear):
    """A layer with learned, factorised noise on its weights (Fortunato et al. 2018). Noise is per row."""

    def __init__(self, input_size: int, output_size: int) -> None:
        super().__init__(input_size, output_size)
        self.weight_noise = nn.Parameter(torch.full((output_size, input_size), 0.5 * input_size**-0.5))
        self.bias_noise = nn.Parameter(torch.full((output_size,), 0.5 * input_size**-0.5))

    def forward(self, inputs: Tensor) -> Tensor:
        mean = super().forward(inputs)
        if not self.training:
            return mean
        input_noise, output_noise = (
            noise.sign() * noise.abs().sqrt() for noise in map(torch.randn_like, (inputs, mean))
        )
        return mean + output_noise * nn.functional.linear(inputs * input_noise, self.weight_noise, self.bias_noise)


class ConditionedNetwork(nn.Module):
    def __init__(
        self,
        feature_size: int,
        channels: int,
        conditioning_size: int,
        hidden_sizes: list[int],
        output_size: int,
        noisy: bool,
    ) -> None:
        super().__init__()
        self.encoder = ConvEncoder(channels) if channels else None
        sizes = [ConvEncoder.size if channels else feature_size, *hidden_sizes]
        self.layers = nn.ModuleList(
            FiLMLayer(input_size, conditioning_size, layer_size) for input_size, layer_size in pairwise(sizes)
        )
        self.head = (NoisyLinear if noisy else nn.Linear)(sizes[-1], output_size)
        with torch.no_grad():
            self.head.weight *= 0.05
            self.head.bias.zero_()

    def forward(self, features: Tensor, conditioning: Tensor) -> Tensor:
        hidden = self.encoder(features) if self.encoder else features
        conditioning = nn.functional.pad(conditioning, (0, 1), value=1.0)
        for layer in self.layers:
            hidden = layer(hidden, conditioning)
        return self.head(hidden)
