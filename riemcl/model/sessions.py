"""What a model knows about sessions, and the affine correction of its outputs that each adapted one gets."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import torch
from torch import Tensor

from riemcl.interfaces.encoder import Encoding
from riemcl.interfaces.head import Head
from riemcl.tensors import with_prefix, without_prefix

Record = TypeVar("Record", "Space", "Variation", "Added", "Correction")


def margin_of(outputs: Tensor) -> Tensor:
    """The mean lead of a class over the others, from each class's outputs (classes, classes)."""
    return (outputs.diagonal() - outputs.mean(1)).sum() / max(len(outputs) - 1, 1)


@dataclass(frozen=True, eq=False)
class Space:
    """The branches' vectors side by side, centred, each with its branch's weight as its mean squared norm."""

    widths: Tensor  # (branches,)
    center: Tensor  # (d,)
    scale: Tensor  # (d,)
    anchors: (
        Tensor  # (M, d): means of training samples of one class, where adapting changes no answer
    )
    leads: (
        Tensor  # (outputs, outputs): how far each class's outputs lie from the mean of all samples'
    )

    def points(self, vectors: list[Tensor]) -> Tensor:
        """(N, d) on the CPU, from each branch's vectors."""
        return (torch.cat([own.cpu() for own in vectors], 1) - self.center).mul_(self.scale).float()


@dataclass(frozen=True, eq=False)
class Variation:
    """How sessions differ: scores = class mean + the session's offset + one for session and class + noise.

    Scores are `points @ probe`, along axes where the noise has unit variance. Under regression the
    classes are ranges of the target.
    """

    probe: Tensor  # (d, D)
    means: Tensor  # (classes, D)
    of_sessions: Tensor  # (D, D): the covariance of a session's offset
    of_classes: Tensor  # (D,): the variances of a class's offset within a session
    shares: Tensor  # (classes,) in training
    levels: Tensor  # (classes,): the log prior of each class, or the mean target of each range
    sharpness: Tensor  # (): the factor that calibrates the logits
    caution: Tensor  # (): the share that the pooled model keeps in any session


@dataclass(frozen=True, eq=False)
class Added:
    """The classes that `adapt` added. `points @ probe + bias` is about 1 in such a class, and 0 elsewhere."""

    probe: Tensor  # (d, added)
    bias: Tensor
    order: Tensor  # (classes,): sorts the head's classes, followed by these, into the model's
    examples: Tensor  # (M, d): some of their labelled points, which a later class must be told from
    codes: Tensor  # (M,): the column of `probe` of each


@dataclass(frozen=True, eq=False)
class Correction:
    """A session's outputs: the head's @ `mix` + `bias`, plus the parts that are not None."""

    mix: Tensor  # (the head's outputs, outputs)
    bias: Tensor  # (outputs,)
    margin: Tensor  # (): how far a typical sample's class leads the others
    of_scores: Tensor | None = None  # (D, outputs), on the scores of `Variation`
    of_added: Tensor | None = None  # (added, outputs), on those of `Added`
    taught: Tensor | None = (
        None  # (d + 1, outputs): the weight on points and the bias that labels added
    )

    @staticmethod
    def none(leads: Tensor) -> Correction:
        """Leaves the outputs as they are."""
        count = len(leads)
        identity, zeros = torch.eye(count, dtype=leads.dtype), leads.new_zeros(count)
        return Correction(identity, zeros, margin_of(leads))


class Corrected(Head):
    """One branch's share of a corrected head."""

    mix: Tensor
    center: Tensor
    weight: Tensor
    bias: Tensor

    def __init__(self, share: Head, **tensors: Tensor) -> None:
        super().__init__()
        self.share, self.linear = share, share.linear
        for name, tensor in tensors.items():
            self.register_buffer(name, tensor)

    def forward(self, encoding: Encoding) -> Tensor:
        if self.linear:
            return self.logits(self.vectors(encoding))
        return self._corrected(self.share(encoding), encoding.features)

    def vectors(self, encoding: Encoding) -> Tensor:
        return self.share.vectors(encoding)

    def logits(self, vectors: Tensor) -> Tensor:
        return self._corrected(self.share.logits(vectors), vectors)

    def _corrected(self, outputs: Tensor, vectors: Tensor) -> Tensor:
        return outputs @ self.mix + (vectors - self.center) @ self.weight + self.bias


@dataclass(frozen=True, eq=False)
class Sessions:
    """All tensors are on the CPU. Sessions without a correction of their own get `pooled`."""

    space: Space
    pooled: Correction  # changes nothing, until `adapt` adds a class
    trained: list[str]  # the sessions whose labels the head has seen
    variation: Variation | None = None  # where training showed that adapting without labels helps
    added: Added | None = None
    corrections: dict[str, Correction] = field(default_factory=dict)
    # The names that an adapted session's files gave to its domain or subject.
    aliases: dict[str, str] = field(default_factory=dict)

    @property
    def head_outputs(self) -> int:
        return len(self.pooled.mix)

    def correction(self, domain: str | None) -> Correction | None:
        """None where the head's outputs stand as they are."""
        found = self.corrections.get(domain or "", self.pooled)
        return None if found is self.pooled and not self.added else found

    def _affine(self, correction: Correction) -> tuple[Tensor, Tensor]:
        """The weight (d, outputs) on points, and the bias."""
        weight, bias = torch.zeros(len(self.space.center), len(correction.bias)), correction.bias
        if self.variation and correction.of_scores is not None:
            weight += self.variation.probe @ correction.of_scores.float()
        if self.added and correction.of_added is not None:
            weight += self.added.probe @ correction.of_added.float()
            bias = bias + self.added.bias @ correction.of_added
        if correction.taught is not None:
            weight, bias = weight + correction.taught[:-1], bias + correction.taught[-1]
        return weight, bias

    def outputs(self, correction: Correction, head: Tensor, points: Tensor) -> Tensor:
        """(N, outputs) in float64, from the head's outputs and the same samples' points."""
        weight, bias = self._affine(correction)
        return head.double() @ correction.mix + points @ weight + bias

    def corrected(
        self,
        shares: Mapping[str, Head],
        domain: str | None,
        dtype: torch.dtype,
        device: torch.device,
    ) -> dict[str, Head]:
        """The head's shares for a session."""
        if (correction := self.correction(domain)) is None:
            return dict(shares)
        widths, (weight, bias) = self.space.widths.tolist(), self._affine(correction)
        weights = (self.space.scale[:, None] * weight).to(device, dtype).split(widths)
        centers = self.space.center.to(device, dtype).split(widths)
        mix, bias = correction.mix.to(device, dtype), bias.to(device, dtype) / len(shares)
        return {
            name: Corrected(share, mix=mix, center=center, weight=weight, bias=bias)
            for (name, share), center, weight in zip(shares.items(), centers, weights, strict=True)
        }

    def stored(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        """Its part of a model's description, and of its weights. The fields' names are the stored format."""
        records = {name: getattr(self, name) for name in ("space", "pooled", "variation", "added")}
        records |= {str(number): one for number, one in enumerate(self.corrections.values())}
        tensors: dict[str, Tensor] = {}
        for name, record in records.items():
            parts = vars(record).items() if record else ()
            tensors |= with_prefix(f"{name}.", {k: part for k, part in parts if part is not None})
        return {
            "trained": self.trained,
            "names": list(self.corrections),
            "aliases": self.aliases,
        }, tensors

    @staticmethod
    def restored(saved: dict[str, Any] | None, tensors: dict[str, Tensor]) -> Sessions | None:
        def record(kind: type[Record], name: str | int) -> Record:
            return kind(**without_prefix(f"{name}.", tensors))

        if saved is None:
            return None
        return Sessions(
            record(Space, "space"),
            record(Correction, "pooled"),
            saved["trained"],
            record(Variation, "variation") if "variation.probe" in tensors else None,
            record(Added, "added") if "added.probe" in tensors else None,
            {name: record(Correction, number) for number, name in enumerate(saved["names"])},
            saved["aliases"],
        )
