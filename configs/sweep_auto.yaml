# Tunes `auto` on signals: θ, α and β of its head's metric, one branch's ridge and the recipe's draws. Add data.path=X.
version: 1
data: {}
branches: auto
train:
  head: {name: spd_mlr, metric: {name: power_euclidean}}
sweep:
  space:
    train.head.metric.theta: {uniform: [0.05, 0.5]}
    train.head.metric.alpha: [0.5, 1.0]
    train.head.metric.beta: [0.0, 0.1]
    branches.pyramid.encoder.ridge: {loguniform: [0.003, 0.3]}
    recipe.draws: [4, 12]
  trials: 6
  validation: {name: kfold, folds: 3}
