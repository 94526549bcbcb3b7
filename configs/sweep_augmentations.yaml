# Compares whole sets of augmentations. Sets that the data cannot take are skipped, with the reason.
version: 1
data: {name: digits, set_size: 4}
encoder: {name: spdnet, init: principal}
pretrain:
  epochs: 3
  views: both
  augmentations:
    tp: {sigma: 0.1}
  losses:
    infonce: {temperature: 0.2, negatives: views, center: true}
train:
  head: {name: logeig}
  penalty: 0.01
alternatives: []
sweep:
  space:
    pretrain.augmentations:
      - {tp: {sigma: 0.1}}
      - {rp: {sigma: 0.1}}
      - {ms: {sigma: 0.3}}
      - {pre_spe: {sigma: 0.1}}
      - {dropout_twice: {p: 0.2}}
      - {subsample: {fraction: 0.5, disjoint: true}}
      - {subsample: {fraction: 0.5, disjoint: true}, tp: {sigma: 0.1}}
  validation: {name: kfold, folds: 3}
