# The burst search of frb.yaml on spectra that arrive over ZeroMQ, with bursts published the same way.
# Describe your stream in `source`; `sluice check` then shows how long a burst takes to be decided.
#
#   sluice run frb-live
#   sluice listen tcp://127.0.0.1:5555

source:
  type: zmq
  bind: tcp://127.0.0.1:5556
  dtype: uint8
  shape: [1024]
  axes:
    - {name: time, step: 0.000064, unit: s}
    - {name: freq, start: 1581.8, step: -0.390625, unit: MHz}
  # start_mjd: 61000.5

stages:
  - {name: power, type: intensity}
  - {name: bandpass, type: normalize, window: 16384, zeros_are_lost: true}  # a shorter window decides sooner
  - {name: clean, type: clean, clip: 12, zero_dm: false}
  - {name: dedisperse, type: dedisperse, dm_max: 1000}
  - {name: baseline, type: detrend, window: [2 s, 8192]}
  - {name: sigmas, type: normalize, window: 4096, centre: false}
  - {name: boxcar, type: boxcar, max_width: 4096, split: 64}
  - {name: hit, type: max_find, each: scale, above: 7, publish: false}
  - {name: burst, type: cluster}

sinks:
  - {type: zmq, bind: "tcp://127.0.0.1:5555"}

run:
  on_gap: mask  # lost spectra get no weight, the search goes on across them, and bursts near them are marked
