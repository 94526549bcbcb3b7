data:
  path: ${oc.env:RIEMCL_DATA}/suite/myo.npz
  layout: channels_time
  sfreq: 200
protocol: {name: given}
