# A calorimeter's trigger menu: jet lines with multiplicity, ranges and prescales, an unbiased line, and dead time.
#
#   sluice run menu                      on simulated events
#   sluice run menu --input towers.npy   on yours, shaped [event, eta, phi]
#   ... --set menu.lines.j30.prescale=100 --set 'menu.lines.j100.above=120 GeV'

source:
  # --input replaces the simulation. Towers of this shape keep `axes` and `scale`; for others, put your geometry here.
  type: simulate
  dtype: uint16
  shape: [78, 64]
  axes:
    - time
    - {name: eta, start: -3.85, step: 0.1}
    - {name: phi, start: -3.0925, step: 0.09817, unit: rad, wrap: true}
  scale: {factor: 0.25, unit: GeV}
  frames: 10000
  baseline: 1
  noise: 2
  inject: jets
  probability: 0.05
  amplitude: 400  # counts, so 100 GeV

stages:
  - {name: sums, type: window_sum, size: {eta: 5, phi: 5}}
  - {name: jets, type: local_max, above: 15 GeV, publish: false}
  - name: menu
    type: menu
    lines:
      j100: {above: 100 GeV}
      j30: {above: 30 GeV, prescale: 20}
      4j15: {count: 4, above: 15 GeV, prescale: 100}
      central60: {above: 60 GeV, coord: {eta: [-2.5, 2.5]}, prescale: 0}  # counted, and used below
      forward60: {all: [{above: 60 GeV}, {not: central60}], prescale: 2}
      unbiased: {random: 0.001}
    dead_time: 4                  # events after each accept
    bucket: {size: 8, leak: 20}   # bursts of up to 8, and one accept in 20 events in the long run
