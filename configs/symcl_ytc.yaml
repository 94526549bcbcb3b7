# SymCL on YouTube Celebrities (YTC), as in the paper.
version: 1
data:
  name: image_sets
  path: data/ytc
  size: 20
  color: false
  equalize: true  # guess
  source: >-
    Get the YouTube Celebrities clips (Kim et al. 2008), crop the faces, and lay them out as DIR/<person>/<clip>/<n>.png.
    Then add data.path=DIR.
scale: none
descriptor: {name: covariance, ridge_absolute: 1e-5}
protocol: {name: per_class, train: 3, test: 6, repeats: 10}  # guess: the usual protocol; the paper names none
encoder: {name: spdnet, dims: [400, 200, 100, 50], threshold: 1e-4}  # guess: the threshold
pretrain:
  epochs: 50  # guess
  batch_size: 64
  views: one
  optimizer: {name: adam, lr: 6e-4, manifold_lr: 0.01}  # guess: manifold_lr
  augmentations:
    tp: {sigma: 1, support: signal}  # guess: both
  losses:
    infonce: {temperature: 0.2, negatives: anchors}  # guess: the temperature
    rml: {weight: 1e-3, positive_margin: 100, negative_margin: 300, space: projected_log}  # guess: all but the space
train:
  head: {name: logeig}
  optimizer: {name: adam, lr: 1e-3}  # unused while the head is fitted to convergence; set epochs to use it
