# Flashes in an array of photomultipliers: hits on each tube, and groups of hits that are close in time.
#
#   sluice run pmt-array                     on 64 simulated tubes
#   sluice run pmt-array --input tubes.npy   on yours, shaped [time, pmt]
#   ... --set hit.below=-25 --set flash.min_channels=4

source:
  # --input replaces the simulation, and keeps the names of its axes.
  type: simulate
  dtype: int16
  shape: [64]
  axes: [{name: time, step: 10, unit: ns}, pmt]
  frames: 200000
  baseline: 16000
  noise: 2.5
  inject: pulses
  channels: 6
  probability: 0.0003
  amplitude: -60
  width: 3

stages:
  # If the baselines are known and steady, a `pedestal` is quicker, and can search the first frames too.
  - {name: zeroed, type: baseline, window: 600}
  # Put {type: formula, expr: "x * gain", tables: {gain: gain.npy}} here to count in photoelectrons, or to mask a tube.
  - {name: hit, type: threshold, below: -14, publish: false}
  # Hits on any tubes belong together if they are up to 35 samples apart. A flash's `sum` is its area.
  - {name: flash, type: group, within: {time: 35, pmt: all}, min_channels: 3}
