# SymCL on AFEW, as in the paper.
version: 1
data:
  name: matrices
  path: data/afew
  key: Y1
  source: >-
    Get the 400×400 AFEW matrices published with SPDNet, laid out as DIR/{train,val}/<class>/<n>.mat.
    Then add data.path=DIR.
scale: none
descriptor: {name: precomputed, ridge_absolute: 1e-5}
protocol: {name: given}
encoder: {name: spdnet, dims: [400, 200, 100, 50], threshold: 1e-4}  # guess: the threshold
pretrain:
  epochs: 10  # guess
  batch_size: 32
  views: one
  optimizer: {name: adam, lr: 3e-4, manifold_lr: 0.01}  # guess: manifold_lr
  augmentations:
    tp: {sigma: 1, support: full}  # guess: both
  losses:
    infonce: {temperature: 0.2, negatives: anchors}  # guess: the temperature
    rml: {weight: 1e-3, positive_margin: 100, negative_margin: 300, space: projected_log}  # guess: all but the space
train:
  head: {name: logeig}
  optimizer: {name: adam, lr: 1e-3}  # unused while the head is fitted to convergence; set epochs to use it
