# A search for spectral lines in the sum of a whole file: one candidate for each, with its S/N, frequency and width.
#
#   sluice run spectral-lines --input spectra.fil     or PSRFITS or HDF5
#   sluice run spectral-lines --input voltages.dada   or GUPPI raw, VDIF or SigMF
#   ... --set spectrum.length=65536 --set sum.length=10s --set line.height=6
#   sluice run spectral-lines                         on a simulated line

source:
  # --input replaces the simulation. For a file that does not describe itself, such as .npy, --set source.axes.
  type: simulate
  dtype: float32
  shape: [4096]
  axes: [{name: time, step: 1, unit: s}, {name: freq, start: 1421, step: -0.0005, unit: MHz}]
  frames: 64
  baseline: 100
  noise: 10
  tones: [{freq: 1420.4, drift: 0, snr: 30}]

stages:
  - {name: spectrum, type: spectrum, voltages_only: true, length: 1024, window: hann}
  - {name: sum, type: integrate, length: all}
  - {name: power, type: intensity}
  - {name: line, type: lines, height: 8}

run:
  on_gap: mask  # or each stretch between gaps would have a sum of its own
