# Our config for EEG of any paradigm. Override `data`; arrays also need data.sfreq.
version: 1
data: {name: arrays, path: data/eeg.npz, layout: channels_time}
# The default bands cover all frequencies, and their number suits the channels.
descriptor: {name: filter_bank, order: 2, ridge: 1e-2}
# Each session moves to its own mean, so a session must not hold one class alone.
recenter: true
