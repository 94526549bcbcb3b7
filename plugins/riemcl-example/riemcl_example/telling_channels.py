import torch
from pydantic import PositiveInt
from torch import Tensor

import riemcl


class TellingChannels(riemcl.Descriptor):
    """The covariance of the `keep` channels whose log power differs most between the classes."""

    layouts = ("channels_time", "time_channels")

    def __init__(self, *, keep: PositiveInt = 2) -> None:
        super().__init__()
        self.keep = keep

    def fit(self, recordings: riemcl.spd.Sets, labels: Tensor) -> None:
        power = (recordings.values.square().sum(1) / recordings.lengths[:, None]).log()
        means = [power[labels == label].mean(0) for label in labels[labels >= 0].unique()]
        # A tensor in an attribute is saved with the model.
        self.channels = torch.stack(means).var(0).topk(self.keep).indices

    def prepare(self, x: Tensor) -> Tensor:
        return x[..., self.channels]
