data:
  path: ${oc.env:RIEMCL_DATA}/suite/msr_action3d.npz
  layout: time_channels
protocol: {name: given}
