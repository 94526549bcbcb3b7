# The most accurate model that riemcl can make of your files, with no settings. Add data.path=X.
version: 1
data: {}
branches: auto
