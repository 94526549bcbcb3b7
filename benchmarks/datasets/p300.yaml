# Its targets are rare, so score it by roc_auc.
data:
  path: ${oc.env:RIEMCL_DATA}/suite/p300.npz
  layout: channels_time
  sfreq: 62.5
protocol: {name: given, within: group}
