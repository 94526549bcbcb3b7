# Sets of handwritten digits with one label a class: pretraining makes up for the missing labels.
version: 1
data: {name: digits, set_size: 8}
descriptor: {name: covariance, center: false}
protocol: {name: kfold, folds: 5}
encoder: {name: spdnet, dims: [64, 16]}
pretrain:
  epochs: 30
  views: both
  optimizer: {manifold_lr: 0.03}
  augmentations:
    subsample: {fraction: 0.5, disjoint: true}
  losses:
    infonce: {temperature: 0.2, negatives: views, center: true}
train:
  head: {name: logeig}
  labels_per_class: 1
