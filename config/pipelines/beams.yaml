# The burst search of frb.yaml on many beams, one for each rank. A burst in several beams at once is interference.
#
#   mpirun -n 3 sluice-farm run beams   on simulated beams
#   mpirun -n 8 sluice-farm run beams --input 'beam${rank:02}.fil' --set interference.fold=6
#
# For live beams, take the source and sink of frb-live.yaml, with `bind: tcp://0.0.0.0:${rank+5600}`.

source:
  # Each beam has a burst of its own, and all have one at 6 s.
  type: simulate
  seed: ${rank}
  dtype: uint8
  shape: [64]
  axes: [{name: time, step: 0.001, unit: s}, {name: freq, start: 1500, step: -4, unit: MHz}]
  frames: 10000
  baseline: 128
  noise: 16
  dispersed:
    - {time: "${rank+1}", dm: 350, width: 4 ms, snr: 20}
    - {time: 6, dm: 40, width: 4 ms, snr: 20}

stages:
  - {name: power, type: intensity}
  - {name: bandpass, type: normalize, window: 16384, zeros_are_lost: true}
  - {name: clean, type: clean, clip: 12, zero_dm: false}
  - {name: dedisperse, type: dedisperse, dm_max: 1000}
  - {name: baseline, type: detrend, window: [2 s, 8192]}
  - {name: sigmas, type: normalize, window: 4096, centre: false}
  - {name: boxcar, type: boxcar, max_width: 4096, split: 64}
  - {name: hit, type: max_find, each: scale, above: 7, publish: false}
  - {name: burst, type: cluster}

farm:
  axis: beam  # candidates say which, as in "index": {"time": 1000, "dm": 52, "beam": 0}
  wait: 5 s   # for a live beam that falls silent
  stages:
    - {name: interference, type: coincidence, across: beam, fold: 3, window: 20 ms}

run:
  slots: 4
