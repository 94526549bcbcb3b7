data:
  name: image_sets
  path: ${oc.env:RIEMCL_DATA}/virus
  size: 20
protocol: {name: per_class, train: 3, test: 2, repeats: 10}
