# MilkyWay@home's likelihood: scores trial models of the halo and its tidal streams against a star catalogue.
#
#   sluice run milkyway --input stripe_11.lua --set model.stars=stars-11.txt
#   ... --set model.edition=2011                                  as the project's published test values
#   ... --input trials.npy --set model.parameters=stripe_11.lua   the best of many trials
#   ... --output best.jsonl --checkpoint fit.checkpoint
#   sluice run milkyway                                           on a few simulated stars

plugins: [milkyway]

source: {type: file, path: milkyway/example.lua}

stages:
  - name: model
    type: stream_likelihood
    edition: current   # or 2011
    modfit: false
    broken_power_law: false
    precision: double  # or compensated, or single
    publish: false     # true prints every trial
  - {name: best, type: max_find, by: search_likelihood, span: all}

run:
  block: 1     # so that latencies and budgets are those of one trial
  wait: sleep  # a trial takes milliseconds at the least, so polling would gain nothing
