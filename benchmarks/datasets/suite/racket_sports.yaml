data:
  path: ${oc.env:RIEMCL_DATA}/suite/racket_sports.npz
  layout: channels_time
protocol: {name: given}
