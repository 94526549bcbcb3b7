# SPD-MLR on HDM05, as in the paper.
version: 1
data:
  name: matrices
  path: data/hdm05
  pattern: "{id}_{frames}_{label}"
  source: >-
    Get the 93×93 HDM05 matrices published with SPDNetBN, as DIR/<id>_<frames>_<class>.npy.
    Then add data.path=DIR.
scale: none
descriptor: {name: precomputed}
protocol: {name: holdout, test: 0.5, repeats: 10}
encoder: {name: spdnet, dims: [93, 70, 30], threshold: 1e-4, final_reeig: false}
pretrain: null
train:
  epochs: 200
  batch_size: 30
  optimizer: {name: adam, lr: 1e-2, amsgrad: true, manifold_lr: 2e-3}  # guess: manifold_lr, a whole step of about 1e-2
  head: {name: spd_mlr, metric: {name: lcm, theta: 0.5}}
