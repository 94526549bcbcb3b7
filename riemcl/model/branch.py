"""One factor of a model: from a recording to the encoding of one SPD matrix."""

from __future__ import annotations

from copy import deepcopy
from dataclasses import dataclass, replace

import torch

from riemcl.data.feed import Feed
from riemcl.data.preprocessing import Preprocessing
from riemcl.data.samples import Samples
from riemcl.interfaces.encoder import Encoder
from riemcl.model.encoding import calibrate
from riemcl.model.landmarks import Landmarks
from riemcl.model.sizes import Sizes
from riemcl.plugins.kinds import Spec


@dataclass(frozen=True, eq=False)
class Branch:
    """The two specs rebuild the descriptor and the encoder. `weight` is the branch's share of the model."""

    descriptor_spec: Spec
    encoder_spec: Spec
    sizes: Sizes
    preprocessing: Preprocessing
    encoder: Encoder
    dtype: torch.dtype
    weight: float = 1.0
    landmarks: Landmarks | None = None

    @property
    def needs_domains(self) -> bool:
        return self.preprocessing.recenter or self.encoder.per_domain

    def feed(self, samples: Samples) -> Feed:
        return Feed(
            samples, self.preprocessing, self.encoder, self.dtype, self.preprocessing.device
        )

    def copy(self) -> Branch:
        """One whose encoder can train without changing this one's."""
        return replace(self, encoder=deepcopy(self.encoder))

    def with_domains_of(self, samples: Samples) -> Branch:
        """A copy whose statistics for these samples' domains are fitted on them, without labels."""
        branch = replace(self.copy(), preprocessing=self.preprocessing.with_domains_of(samples))
        if branch.encoder.per_domain:
            calibrate(branch.encoder, branch.feed(samples))
        return branch
