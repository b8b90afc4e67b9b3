# Single pulses in a series that is dedispersed already: one candidate for each, with its S/N, time and width.
#
#   sluice run single-pulse --input DM56.7.tim
#   ... --set hit.above=8 --set boxcar.max_width=20ms
#   ... --input series.npy --set 'source.axes=[{name: time, step: 64, unit: us}]'

source:
  # --input replaces the simulation. For a file that does not describe itself, such as .npy, --set source.axes.
  type: simulate
  dtype: float32
  axes: [{name: time, step: 0.0001, unit: s}]
  frames: 100000
  noise: 1
  inject: pulses
  probability: 0.00005
  amplitude: 6
  width: 10

stages:
  - {name: lost, type: dropouts}
  - {name: baseline, type: detrend, window: [1 s, 4096]}  # the longer of the two
  - {name: white, type: whiten}  # takes out what wanders faster
  - {name: sigmas, type: normalize, window: 8192, centre: false}
  - {name: boxcar, type: boxcar, max_width: 1024, split: 64}  # so that nothing wide hides a narrow pulse
  - {name: hit, type: max_find, each: scale, above: 7, publish: false}
  - {name: pulse, type: cluster}
