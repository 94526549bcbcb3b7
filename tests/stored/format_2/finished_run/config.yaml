version: 1
seed: 0
device: cpu
dtype: float32
task: classification
data:
  sfreq: null
  source: null
  invalid: error
  name: arrays
  path: /INPUTS/signals.npz
  layout: channels_time
  table: null
scale: auto
recenter: auto
descriptor: {}
protocol:
  name: kfold
  folds: 2
encoder: {}
branches:
  gaussian:
    descriptor:
      name: gaussian
      axes: 128
      ridge: 0.001
    encoder:
      name: tangent
      ridge: 0.03
      recenter: false
    pretrain: shared
    augmentations: shared
    invariance: shared
    prior: 1.0
  waveform_4:
    descriptor:
      name: time_basis
      waves: 4
      axes: 40
      ridge: 0.01
    encoder:
      name: tangent
      ridge: 0.03
      recenter: false
    pretrain: shared
    augmentations: shared
    invariance: shared
    prior: 1.0
  waveform_12:
    descriptor:
      name: time_basis
      waves: 12
      axes: 40
      ridge: 0.01
    encoder:
      name: tangent
      ridge: 0.03
      recenter: false
    pretrain: shared
    augmentations: shared
    invariance: shared
    prior: 1.0
  waveform_32:
    descriptor:
      name: time_basis
      waves: 32
      axes: 40
      ridge: 0.01
    encoder:
      name: tangent
      ridge: 0.03
      recenter: false
    pretrain: shared
    augmentations: shared
    invariance: shared
    prior: 1.0
  delays_1:
    descriptor:
      name: delays
      lags: 8
      spacing: 1
      axes: 24
      ridge: 0.01
    encoder:
      name: tangent
      ridge: 0.03
      recenter: false
    pretrain: shared
    augmentations: shared
    invariance: shared
    prior: 1.0
  delays_3:
    descriptor:
      name: delays
      lags: 8
      spacing: 3
      axes: 24
      ridge: 0.01
    encoder:
      name: tangent
      ridge: 0.03
      recenter: false
    pretrain: shared
    augmentations: shared
    invariance: shared
    prior: 1.0
  pyramid:
    descriptor:
      name: pyramid
      stretches: 3
      axes: 24
      ridge: 0.01
    encoder:
      name: tangent
      ridge: 0.03
      recenter: false
    pretrain: shared
    augmentations: shared
    invariance: shared
    prior: 1.0
  bands:
    descriptor:
      name: bands
      bands: 8
      spacing: log
      axes: 32
      ridge: 0.01
    encoder:
      name: tangent
      ridge: 0.03
      recenter: false
    pretrain: shared
    augmentations: shared
    invariance: shared
    prior: 1.0
  shapes_1:
    descriptor:
      name: random_filters
      dilation: 1
      draws: 3
      filters: 28
      waves: 4
      axes: 40
      ridge: 0.01
    encoder:
      name: tangent
      ridge: 0.03
      recenter: false
    pretrain: shared
    augmentations: shared
    invariance: shared
    prior: 6.0
  shapes_2:
    descriptor:
      name: random_filters
      dilation: 2
      draws: 3
      filters: 28
      waves: 4
      axes: 40
      ridge: 0.01
    encoder:
      name: tangent
      ridge: 0.03
      recenter: false
    pretrain: shared
    augmentations: shared
    invariance: shared
    prior: 6.0
  shapes_3:
    descriptor:
      name: random_filters
      dilation: 3
      draws: 3
      filters: 28
      waves: 4
      axes: 40
      ridge: 0.01
    encoder:
      name: tangent
      ridge: 0.03
      recenter: false
    pretrain: shared
    augmentations: shared
    invariance: shared
    prior: 6.0
  shapes_4:
    descriptor:
      name: random_filters
      dilation: 4
      draws: 3
      filters: 28
      waves: 4
      axes: 40
      ridge: 0.01
    encoder:
      name: tangent
      ridge: 0.03
      recenter: false
    pretrain: shared
    augmentations: shared
    invariance: shared
    prior: 6.0
  evoked:
    descriptor:
      name: erp
      filters: 6
      prototypes: 4
      axes: 64
      ridge: 0.01
    encoder:
      name: tangent
      ridge: 0.03
      recenter: false
    pretrain: shared
    augmentations: shared
    invariance: shared
    prior: 1.0
pretrain: null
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
  contrast:
    time_warp:
      bend: 0.06
      shift: 0.08
    offset:
      spread: 0.4
    gain:
      shared: 0.2
      own: 0.2
  self_training: true
  robust: true
  class_weight: balanced
  labels_per_class: null
  label_noise: 0.0
alternatives: []
baselines:
- tangent
baseline_metric: aim
explain: false
label_curve: false
monitor: 0
sweep: null
