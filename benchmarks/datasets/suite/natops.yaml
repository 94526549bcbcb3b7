data:
  path: ${oc.env:RIEMCL_DATA}/suite/natops.npz
  layout: channels_time
protocol: {name: given}
