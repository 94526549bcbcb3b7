# `auto` with fewer branches: on signals it is several times faster, and a little less accurate.
version: 1
data: {}
branches: light
