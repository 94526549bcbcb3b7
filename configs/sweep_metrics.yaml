# Chooses θ, α and β for the metric of the SPD MLR head. All points share one pretraining a split.
version: 1
data: {name: digits, set_size: 4}
encoder: {name: spdnet, init: principal}
pretrain:
  epochs: 5
  views: both
  augmentations:
    tp: {sigma: 0.1}
  losses:
    infonce: {temperature: 0.2, negatives: views, center: true}
train:
  head: {name: spd_mlr, metric: {name: power_euclidean}}
  penalty: 0.01
alternatives: []
sweep:
  space:
    train.head.metric.theta: [0.1, 0.5, 1.0]
    train.head.metric.alpha: [0.5, 1.0]
    train.head.metric.beta: [-0.02, 0.0, 1.0]     # points with α + nβ ≤ 0 are skipped
  validation: {name: kfold, folds: 3}
