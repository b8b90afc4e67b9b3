# Two digitizer channels in coincidence: records in which both have a pulse, and the pulses start close together.
#
#   sluice run config/pipelines/coincidence.yaml --input wave0.dat --input wave1.dat --set source.stack=true
#   ... --set 'pulse.above=[124, 104]' --set 'pair.window=20 ns' --set 'pair.delays={1: 12 ns}'

source:
  type: file
  path: [wave0.dat, wave1.dat]  # beside this file, unless --input replaces them
  stack: true                   # each file is a channel
  # WaveDump files do not hold the sample period: set it here.
  axes: [time, channel, {name: sample, step: 1, unit: ns}]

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
      # Counted only, for the rates of the single channels.
      single0: {of: pulse, index: {channel: 0}, prescale: 0}
      single1: {of: pulse, index: {channel: 1}, prescale: 0}
