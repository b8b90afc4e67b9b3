# A search for dispersed bursts: one candidate for each, with its S/N, time, DM and width.
#
#   sluice run frb --input beam.fil   SIGPROC, PSRFITS or HDF5; trials follow from the header
#   ... --set dedisperse.dm_max=3000 --set clean.zero_dm=true
#   ... --input beam.npy --set 'source.axes=[{name: time, step: 1, unit: ms}, {name: freq, start: 1500, step: -1, unit: MHz}]'
#   sluice run frb                    on a simulated burst

source:
  # --input replaces the simulation. For a file that does not describe itself, such as .npy, --set source.axes.
  type: simulate
  dtype: uint8
  shape: [256]
  axes: [{name: time, step: 0.0005, unit: s}, {name: freq, start: 1500, step: -1, unit: MHz}]
  frames: 20000
  baseline: 128
  noise: 16
  dispersed: [{time: 4, dm: 350, width: 2 ms, snr: 20}]

stages:
  - {name: power, type: intensity}
  - {name: bandpass, type: normalize, window: 16384, zeros_are_lost: true}  # each channel to mean 0 and deviation 1
  - name: clean
    type: clean
    clip: 12
    zero_dm: false  # true removes interference that is not dispersed, and weakens bursts of low DM
    # mask: [[1200 MHz, 1210 MHz]]
  - {name: dedisperse, type: dedisperse, dm_max: 1000}
  - {name: baseline, type: detrend, window: [2 s, 8192]}  # the longer; shorten it if the baseline wanders faster
  - {name: sigmas, type: normalize, window: 4096, centre: false}  # channels are not independent, so noise is measured
  - {name: boxcar, type: boxcar, max_width: 4096, split: 64}  # so that nothing wide hides a narrow burst
  - {name: hit, type: max_find, each: scale, above: 7, publish: false}
  - {name: burst, type: cluster}

run:
  slots: 4
