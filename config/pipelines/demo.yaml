# The jet trigger run live: 1,000 simulated events a second for three seconds, published over ZeroMQ.
# `make demo` runs it beside `sluice listen tcp://127.0.0.1:5555`.

source:
  type: simulate
  dtype: uint16
  shape: [78, 64]
  axes:
    - time
    - {name: eta, start: -3.85, step: 0.1}
    - {name: phi, start: -3.0925, step: 0.09817, unit: rad, wrap: true}
  scale: {factor: 0.25, unit: GeV}
  frames: 3000
  rate: 1 kHz
  baseline: 1
  noise: 2
  inject: jets
  probability: 0.005
  amplitude: 400

stages:
  - {name: sums, type: window_sum, size: {eta: 5, phi: 5}, budget: 200us}
  - {name: jet, type: max_find, above: 60 GeV, budget: 100us}

sinks:
  - {type: zmq, bind: "tcp://127.0.0.1:5555", wait_for_subscribers: 1}

run:
  device: auto    # measured at the start; `make demo` asks for hybrid where there is a GPU
  budget: 1ms     # from an event's arrival to the hand-over of its candidates
  on_miss: count  # or warn, shed, fail
