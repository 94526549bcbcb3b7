# SPD-MLR on Radar, as in the paper.
version: 1
data:
  name: matrices
  path: data/radar
  layout: channels_time
  pattern: "*_{label}"
  source: >-
    Get the 3,000 complex radar signals published with SPDNetBN, as DIR/*_<class>.npy.
    Then add data.path=DIR.
scale: none
# The real part of the covariance, without centring. Guess: the ridge.
descriptor: {name: delay_embedding, window: 20, hop: 10, center: false, ridge: 1e-6}
# The paper keeps another quarter for validation, which this config would not use.
protocol: {name: per_class, train: 500, test: 250, repeats: 10}
encoder: {name: spdnet, dims: [20, 16, 8], threshold: 1e-4, final_reeig: false}
pretrain: null
train:
  epochs: 200
  batch_size: 30
  optimizer: {name: adam, lr: 1e-2, amsgrad: true, manifold_lr: 3e-3}  # guess: manifold_lr, a whole step of about 1e-2
  head: {name: spd_mlr, metric: {name: lem, alpha: 1, beta: 1}}
