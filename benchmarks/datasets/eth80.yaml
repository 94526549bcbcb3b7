data:
  name: arrays
  path: ${oc.env:RIEMCL_DATA}/eth80.npz
protocol: {name: per_class, train: 5, test: 5, repeats: 10}
scale: auto  # the ridge of symcl_virus is absolute, and is meant for Virus
