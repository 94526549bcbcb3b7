# Virus with the paper's 400×400 descriptor, and our views, start and head.
version: 1
data:
  name: image_sets
  path: data/virus
  size: 20
  source: >-
    Get the Virus texture images (Kylberg et al. 2011), and lay them out as DIR/<class>/<set>/<n>.png, 5 sets of 20 a class.
    Then add data.path=DIR.
descriptor: {name: covariance}
protocol: {name: per_class, train: 3, test: 2, repeats: 10}
encoder: {name: spdnet, dims: [400, 100], init: principal, batch_norm: true}
pretrain:
  epochs: 20
  views: both
  augmentations:
    image: &turns {degrees: 180, shift: 0, per_frame: true}
train:
  head: {name: logeig}
  augmentations: {image: *turns}
baseline_metric: aim
