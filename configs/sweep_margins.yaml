# Searches the two margins of SymCL's RML loss with Optuna, and stops weak points early.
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
    rml: {metric: {name: lem}}
train:
  head: {name: logeig}
  penalty: 0.01
alternatives: []
sweep:
  space:
    pretrain.losses.rml.positive_margin: {loguniform: [0.01, 1]}
    pretrain.losses.rml.negative_margin: {loguniform: [1, 100]}
  trials: 8
  early_stopping: asha
  validation: {name: kfold, folds: 3}
