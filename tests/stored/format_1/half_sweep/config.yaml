version: 1
seed: 0
device: cpu
dtype: float64
data:
  sfreq: null
  source: null
  invalid: error
  name: arrays
  path: /INPUTS/signals.npz
  layout: channels_time
scale: auto
recenter: false
descriptor:
  name: covariance
  velocity: false
  thumbnail: null
  ridge: 0.001
  ridge_absolute: null
  shrinkage: 0.0
  center: true
protocol:
  name: kfold
  folds: 2
encoder:
  name: spdnet
  dims:
  - 4
  - 4
  threshold: 0.0001
  final_reeig: true
  batch_norm: false
  whiten: true
  init: spread
pretrain:
  epochs: 2
  batch_size: 32
  domains_per_batch: 1
  optimizer:
    name: adam
    lr: 0.003
    manifold_lr: auto
    amsgrad: false
    weight_decay: 0.0
  augmentations:
    crop:
      fraction: 0.5
      disjoint: true
  losses:
    infonce:
      weight: 1.0
      temperature: 0.2
      negatives: views
      center: true
  views: both
train:
  epochs: auto
  batch_size: 32
  domains_per_batch: null
  optimizer:
    name: adam
    lr: 0.001
    manifold_lr: auto
    amsgrad: false
    weight_decay: 0.0
  augmentations: {}
  losses: {}
  head:
    name: logeig
  freeze_encoder: auto
  penalty: auto
  copies: 16
  invariance: 0.0
  labels_per_class: null
  label_noise: 0.0
alternatives: []
baselines:
- untrained
- tangent
- mdm
baseline_metric: aim
monitor: 0
sweep:
  space:
    train.penalty:
    - 0.01
    - 10
  trials: null
  validation:
    name: kfold
    folds: 2
  score: balanced_accuracy
  early_stopping: null
  threads: 1
  gpus: auto
