data:
  path: ${oc.env:RIEMCL_DATA}/suite/physionet.npz
  layout: channels_time
  sfreq: 80
protocol: {name: given}
