# Image sets and video through a pretrained network, which is downloaded on first use. Add data.path=X.
# descriptor.model=NAME_OR_FOLDER chooses another network. It needs the `vision` extra.
version: 1
data: {}
descriptor: {name: backbone}
encoder: {name: tangent}
pretrain: null
train:
  freeze_encoder: true
  head: {name: logeig}
  class_weight: balanced
# The last layer sees whole objects, and the middle one textures. Each fold keeps the better.
alternatives:
  - descriptor.layer: middle
