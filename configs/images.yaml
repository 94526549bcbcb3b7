# Our config for image sets and video. Override `data` to run it on yours.
version: 1
data: {name: image_sets, path: data/images, color: false}
# For textures: local features, with a head that ignores how the frames of one set differ.
descriptor: {name: pixel_features}
encoder: {name: spdnet, whiten: true, dims: full}
pretrain: null
train:
  freeze_encoder: true
  head: {name: logeig}
  augmentations:
    subsample: {fraction: 0.01}
  invariance: 1
# For aligned objects and faces: the second moment of whole frames. Each fold keeps the better variant.
alternatives:
  - descriptor: {name: covariance, center: false, thumbnail: 20}
    encoder: {name: spdnet, init: principal}
    pretrain:
      epochs: 40
      augmentations: {image: {}, subsample: {disjoint: true}}
    train.augmentations: {image: {}}
    train.invariance: 0
