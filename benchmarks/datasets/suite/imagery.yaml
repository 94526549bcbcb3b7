data:
  path: ${oc.env:RIEMCL_DATA}/suite/imagery.npz
  layout: channels_time
  sfreq: 62.5
protocol: {name: given, within: group}
