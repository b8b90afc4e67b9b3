# SETI@home's analysis: spikes, autocorrelations, Gaussians, triplets and pulses, at every chirp rate and FFT length.
#
#   sluice run setiathome --input unit.wu --output signals.jsonl
#   ... --set search.chirp_limit=[5,20] --set search.spike_thresh=20 --checkpoint unit.checkpoint
#   sluice run setiathome --input capture.sigmf-meta   or GUPPI raw or DADA, if complex
#   sluice run setiathome                              on two seconds of simulated samples

source:
  # --input replaces the simulation. For a file that does not describe itself, such as .npy, --set source.axes.
  type: simulate
  dtype: float32
  complex: true
  shape: []
  axes: [{name: time, step: 0.0001024, unit: s}]
  frames: 16384

stages:
  # A key that is not set here comes from a work unit's header. For any other input it has production's value.
  - {name: smooth, type: smooth_baseline}
  - name: search
    type: chirp_search
    # detectors: [spike, autocorr, gaussian, triplet, pulse]
    # span: 1048576            # samples
    # chirp_limit: [30, 100]   # Hz/s: at every FFT length, and at those up to 32768
    # true_angle_range: 0.44   # the degrees that the beam moves in a span
    # beam_width: 0.05

run:
  wait: sleep  # a span takes seconds, so polling would gain nothing
