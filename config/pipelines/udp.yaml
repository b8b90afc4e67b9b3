# The jet trigger of jets.yaml on events that arrive in UDP packets. docs/udp.md has the wire format.
#
#   sluice run udp
#   sluice send towers.npy udp://127.0.0.1:5554 --rate 10kHz

source:
  type: udp
  bind: udp://127.0.0.1:5554
  dtype: uint16
  shape: [78, 64]
  payload: 1400  # so an event takes 8 packets; with jumbo frames, 4992 makes that 2
  header: {bytes: 8, offset: 0, width: 8, order: big, counts: packets}
  axes:
    - time
    - {name: eta, start: -3.85, step: 0.1}
    - {name: phi, start: -3.0925, step: 0.09817, unit: rad, wrap: true}
  scale: {factor: 0.25, unit: GeV}

stages:
  - {name: sums, type: window_sum, size: {eta: 5, phi: 5}}
  - {name: jet, type: max_find, above: 60 GeV}
