# A search for narrow carriers that drift: one candidate for each, with its S/N, starting frequency and drift rate.
#
#   sluice run drift --input spectra.h5   or SIGPROC
#   ... --set carrier.max_drift=10 --set carrier.min_drift=0.01
#   sluice run drift                      on a simulated carrier

source:
  # --input replaces the simulation. For a file that does not describe itself, such as .npy, --set source.axes.
  type: simulate
  dtype: float32
  shape: [8192]
  axes: [{name: time, step: 18, unit: s}, {name: freq, start: 8420, step: -0.000003, unit: MHz}]
  frames: 16
  baseline: 100
  noise: 10
  tones: [{freq: 8419.99, drift: -0.4, snr: 30}]

stages:
  - {name: power, type: intensity}
  - {name: carrier, type: carriers, max_drift: 4, above: 10}
