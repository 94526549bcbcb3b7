"""The built-in datasets, by the name that a config gives them."""

from riemcl import Dataset

from .arrays import Arrays
from .digits import Digits
from .image_sets import ImageSets
from .matrices import Matrices
from .mne_files import MneFiles
from .moabb_dataset import MoabbDataset
from .videos import Videos

DATASETS: dict[str, type[Dataset]] = {
    "digits": Digits,
    "arrays": Arrays,
    "image_sets": ImageSets,
    "videos": Videos,
    "matrices": Matrices,
    "mne": MneFiles,
    "moabb": MoabbDataset,
}
