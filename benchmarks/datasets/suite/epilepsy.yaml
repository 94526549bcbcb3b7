data:
  path: ${oc.env:RIEMCL_DATA}/suite/epilepsy.npz
  layout: channels_time
protocol: {name: given}
