# `auto` on handwritten digits, read as signals, with two labels a class: the unlabelled ones make up for the rest.
version: 1
data: {name: digits, as_signals: true}
protocol: {name: kfold, folds: 5}
branches: auto
train: {labels_per_class: 2}
explain: false
