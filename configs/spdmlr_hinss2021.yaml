# SPD-MLR with TSMNet on Hinss2021 across subjects, which MOABB downloads. For sessions, set data.groups=session.
version: 1
data:
  name: moabb
  dataset: Hinss2021
  events: [easy, medium, diff]  # guess: which three of MOABB's classes
  band: [4, 36]
  tmax: 2
  resample: 250  # guess
  groups: subject
  # The paper keeps 30 channels without naming them, so all are kept. Choose with `channels`.
descriptor: {name: covariance}
protocol: {name: groups}  # of 15 subjects, the paper's 5% is one
encoder: {name: tsmnet, temporal_filters: 4, kernel: 25, spatial_filters: 40, output_size: 20, threshold: 1e-4}
pretrain: null
train:
  epochs: 50
  batch_size: 50
  domains_per_batch: 5
  optimizer: {name: adam, lr: 1e-3, weight_decay: 1e-4, manifold_lr: 2e-4}  # guess: manifold_lr
  head: {name: spd_mlr, metric: {name: lcm, theta: 1.5}}
