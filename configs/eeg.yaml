# Our recipe for EEG of any paradigm. Override `data`; arrays also need data.sfreq.
version: 1
data: {name: arrays, path: data/eeg.npz, layout: channels_time}
# With a sampling rate, the default descriptor is a bank of bands from 4 to 40 Hz, sized to the channels.
descriptor: {ridge: 1e-2}
# Each session moves to its own mean, so a session must not hold one class alone.
recenter: true
