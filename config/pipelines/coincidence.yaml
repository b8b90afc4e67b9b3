# Two digitizer channels in coincidence: records in which both have a pulse, and the pulses start close together.
#
#   sluice run coincidence   on simulated records, whose pulses are all singles
#   sluice run coincidence --input wave0.dat --input wave1.dat --set source.stack=true
#     --set 'source.axes=[time, channel, {name: sample, step: 1, unit: ns}]'
#   ... --set 'pulse.above=[124, 104]' --set 'pair.window=20 ns' --set 'pair.delays={1: 12 ns}'

source:
  # --input replaces the simulation, and keeps the names of its axes. WaveDump files do not hold the sample period.
  type: simulate
  dtype: uint16
  shape: [2, 406]
  axes: [time, channel, {name: sample, step: 1, unit: ns}]
  frames: 1000
  baseline: 80
  noise: 3
  inject: pulses
  probability: 0.5
  amplitude: 250
  width: 10

stages:
  - name: pulse
    type: threshold
    above: [124, 104]  # counts for each channel, baseline included
    hysteresis: 20
    publish: false
  - name: pair
    type: coincidence
    on: start          # slow pulses peak far from where they begin
    window: 50 ns
    publish: false     # true gives the time and spread of every pair
  - name: menu
    type: menu
    lines:
      pair: {of: pair}
      # The rates of the single channels, and a sample of their records.
      single0: {of: pulse, index: {channel: 0}, prescale: 100}
      single1: {of: pulse, index: {channel: 1}, prescale: 100}
