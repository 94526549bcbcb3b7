"""The built-in descriptors, by the name that a config gives them."""

from riemcl_builtin.descriptors.covariance import Covariance
from riemcl_builtin.descriptors.delay_embedding import DelayEmbedding
from riemcl_builtin.descriptors.filter_bank import FilterBank
from riemcl_builtin.descriptors.pixel_features import PixelFeatures
from riemcl_builtin.descriptors.precomputed import Precomputed

PLUGINS: dict[str, type] = {
    "covariance": Covariance,
    "pixel_features": PixelFeatures,
    "filter_bank": FilterBank,
    "delay_embedding": DelayEmbedding,
    "precomputed": Precomputed,
}
