# The EEG config for SSVEP at 13, 17 and 21 Hz. Change the bands to your stimuli and their second harmonics.
version: 1
data: {name: arrays, path: data/ssvep.npz, layout: channels_time, sfreq: 128}
descriptor:
  name: filter_bank
  bands: [[12.5, 13.5], [16.5, 17.5], [20.5, 21.5], [25.5, 26.5], [33.5, 34.5], [41.5, 42.5]]
  order: 1
  skip: 0.5
  ridge: 1e-2
recenter: true
