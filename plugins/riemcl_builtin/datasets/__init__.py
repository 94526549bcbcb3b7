"""The built-in datasets, by the name that a config gives them."""

from .arrays import Arrays
from .digits import Digits
from .image_sets import ImageSets
from .long_tables import LongTables
from .matrices import Matrices
from .mne_files import MneFiles
from .moabb_dataset import MoabbDataset
from .ts_files import TsFiles
from .videos import Videos

PLUGINS: dict[str, type] = {
    "digits": Digits,
    "arrays": Arrays,
    "image_sets": ImageSets,
    "videos": Videos,
    "matrices": Matrices,
    "csv": LongTables,
    "ts": TsFiles,
    "mne": MneFiles,
    "moabb": MoabbDataset,
}
