data:
  path: ${oc.env:RIEMCL_DATA}/suite/libras.npz
  layout: channels_time
protocol: {name: given}
