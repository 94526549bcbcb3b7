# Our config for matrices that you already have. Override `data` to run it on yours.
version: 1
data: {name: arrays, path: data/matrices.npz}
descriptor: {name: precomputed}
# Matrices alone offer no views that keep the class, so there is no pretraining.
pretrain: null
encoder: {dims: full}
train: {freeze_encoder: true}
# A large ridge that the matrices came with hides their small eigenvalues. Each fold keeps the best variant.
alternatives:
  - descriptor: {name: precomputed, strip_ridge: true, ridge: 5e-3}
  - descriptor: {name: precomputed, strip_ridge: true, normalize: true, ridge: 5e-3}
