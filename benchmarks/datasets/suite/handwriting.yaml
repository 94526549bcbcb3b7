data:
  path: ${oc.env:RIEMCL_DATA}/suite/handwriting.npz
  layout: channels_time
protocol: {name: given}
