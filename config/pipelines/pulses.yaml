# A discriminator for digitizer waveforms: one candidate for each pulse, with its start, width and area.
#
#   sluice run pulses                     on simulated records
#   sluice run pulses --input wave0.dat   on a CAEN WaveDump file
#   ... --set pulse.above=124 --set pulse.hysteresis=20
#   ... --set 'source.axes=[time, {name: sample, step: 1, unit: ns}]'   for times in ns

source:
  # --input replaces the simulation, and keeps the names of its axes. WaveDump files do not hold the sample period.
  type: simulate
  dtype: uint16
  shape: [406]
  axes: [time, {name: sample, step: 1, unit: ns}]
  frames: 1000
  baseline: 45
  noise: 3
  inject: pulses
  probability: 0.02
  amplitude: 250
  width: 10

stages:
  - name: pulse
    type: threshold  # along `sample` within each record, or along time in a plain series
    above: 99        # counts, baseline included; for negative pulses use `below`
    hysteresis: 30   # a pulse lasts until it falls to 69, so noise on its tail does not fire again
  # To separate pulses that overlap:
  # - {name: peak, type: peaks, input: source, height: 100, prominence: 30}
