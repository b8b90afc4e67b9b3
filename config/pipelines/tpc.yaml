# Tracks in a wire chamber: each wire's baseline, the noise that wires share, a filter, hits, and groups of hits.
#
#   sluice run tpc                     on a simulated plane of 256 wires
#   sluice run tpc --input plane.npy   on yours, shaped [time, wire]
#   ... --set hit.above=80 --set track.min_channels=10

source:
  # --input replaces the simulation, and keeps the names of its axes.
  type: simulate
  dtype: int16
  shape: [256]
  axes: [{name: time, step: 512, unit: ns}, wire]
  frames: 50000
  baseline: 900
  noise: 4
  inject: pulses
  channels: 20
  probability: 0.001
  amplitude: 60
  width: 6

stages:
  # Make the window 2.5 times as long as the longest signal on one wire, or more.
  - {name: zeroed, type: baseline, window: 1500, dtype: int16}
  # The wires of one board pick up the same noise. Give `size` a board's wires, and keep signals out with the two cuts.
  - {name: quiet, type: pileup, per: wire, size: 64, above: -25, below: 25, dtype: int16}
  # Its gain is 8, so a level of 100 is 12.5 counts on a wire.
  - {name: smooth, type: fir, taps: [1, 3, 3, 1]}
  # On an induction plane, whose pulses have both signs, put {type: formula, expr: "abs(x)"} before this.
  - {name: hit, type: threshold, above: 100, hysteresis: 40, publish: false}
  # A track may miss a wire. Its `sum` is the charge, times the filter's gain.
  - {name: track, type: group, within: {time: 10, wire: 2}, min_channels: 5}
