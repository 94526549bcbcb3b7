data:
  path: ${oc.env:RIEMCL_DATA}/suite/motionsense.npz
  layout: channels_time
  sfreq: 50
protocol: {name: given}
