# Pulse heights from a free-running digitizer: a tracked baseline, a trapezoidal filter and a threshold.
#
#   sluice run digitizer                      on a simulated stream of four channels
#   sluice run digitizer --input stream.npy   on yours, shaped [time, channel]
#     --set 'source.axes=[{name: time, step: 4, unit: ns}, channel]' --set 'source.scale={factor: 0.12, unit: mV}'
#   ... --set 'shaped.decay=2 us' --set 'pulse.above=20 mV'

source:
  # --input replaces the simulation, and with it the sample period. To keep yours here, use `type: file`.
  type: simulate
  dtype: uint16
  shape: [4]
  axes: [{name: time, step: 10, unit: ns}, channel]
  scale: {factor: 0.125, unit: mV}
  frames: 1000000
  baseline: 1500
  noise: 12
  inject: pulses
  probability: 0.0001
  amplitude: 400  # counts, so 50 mV
  width: 50       # samples, so a decay of 500 ns

stages:
  # Make the window 2.5 times as long as a pulse with its tail, or more. For records, give `pretrigger` in its place.
  - {name: zeroed, type: baseline, window: 30 us}
  # For negative pulses, the threshold takes `below`.
  - {name: shaped, type: trapezoid, rise: 400 ns, flat: 100 ns, decay: 500 ns}
  # A candidate's `value` is the pulse's height in counts.
  - {name: pulse, type: threshold, above: 10 mV, hysteresis: 5 mV}
