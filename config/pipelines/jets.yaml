# A jet trigger: the highest 5 x 5 window of calorimeter towers in each event, if it is over 60 GeV.
#
#   sluice run jets                      on simulated events
#   sluice run jets --input towers.npy   on yours, shaped [event, eta, phi]
#   ... --set 'jet.above=80 GeV' --output jets.jsonl

source:
  # --input replaces the simulation. Towers of this shape keep `axes` and `scale`; for others, put your geometry here.
  type: simulate
  dtype: uint16
  shape: [78, 64]
  axes:
    - time
    - {name: eta, start: -3.85, step: 0.1}
    - {name: phi, start: -3.0925, step: 0.09817, unit: rad, wrap: true}  # windows go round the seam
  scale: {factor: 0.25, unit: GeV}
  frames: 2000
  baseline: 1
  noise: 2
  inject: jets
  probability: 0.01
  amplitude: 400  # counts, so 100 GeV

stages:
  - {name: sums, type: window_sum, size: {eta: 5, phi: 5}}
  - {name: jet, type: max_find, above: 60 GeV}
  # For every jet of an event, not only the leading one:
  # - {name: jets, type: local_max, input: sums, above: 40 GeV}

# With no sinks, candidates go to standard output. demo.yaml shows ZeroMQ and latency budgets.
