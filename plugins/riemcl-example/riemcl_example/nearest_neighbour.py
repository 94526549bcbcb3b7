import numpy as np
import torch

import riemcl


def _logs(part: riemcl.Part, index: np.ndarray) -> torch.Tensor:
    return torch.cat([riemcl.spd.logm(batch).flatten(1) for batch in part.matrices(index)])


class NearestNeighbour(riemcl.Baseline):
    """The class of the nearest labelled matrix, by the log-Euclidean distance."""

    def fit(self, train: riemcl.Part) -> None:
        self.logs, self.labels = _logs(train, train.labelled), train.labels[train.labelled]

    def predict(self, test: riemcl.Part) -> np.ndarray:
        nearest = torch.cdist(_logs(test, np.arange(len(test))), self.logs).argmin(1)
        return np.eye(test.classes)[self.labels[nearest.cpu().numpy()]]
