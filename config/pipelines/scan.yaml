# The scan statistic: where and since when there are too many counts, and how likely that is to be chance.
#
#   sluice run scan --input study.prm --set scan.replicates=9999   a SaTScan study
#   sluice run scan --input counts.npy --set scan.radius=20        maps, as [time, row, column]
#   sluice run scan                                                on simulated maps

source:
  # Rounded Gaussian noise, about as wide as a Poisson's, with a patch of more counts in each frame.
  type: simulate
  dtype: uint16
  shape: [24, 24]
  frames: 8
  baseline: 25
  noise: 5
  inject: jets
  probability: 1
  amplitude: 200

stages:
  # A key that is not set here comes from a SaTScan study's parameter file, if that is the input.
  - name: scan
    type: scan
    # model: poisson          # or bernoulli, or permutation
    # analysis: prospective   # or spatial, or retrospective
    # max_share: 0.5          # of the population, in one circle
    # replicates: 999
