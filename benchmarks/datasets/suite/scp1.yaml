data:
  path: ${oc.env:RIEMCL_DATA}/suite/scp1.npz
  layout: channels_time
protocol: {name: given}
