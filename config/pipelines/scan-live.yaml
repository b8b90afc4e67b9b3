# Watches maps of counts, and publishes each excess that is still going on and is unlikely to be chance.
#
#   sluice run scan-live
#   sluice send maps.npy tcp://127.0.0.1:5554 --rate 10Hz   in place of a detector
#   sluice listen tcp://127.0.0.1:5555

source:
  type: zmq
  bind: tcp://127.0.0.1:5554
  dtype: uint16
  shape: [32, 32]
  axes: [time, y, x]

stages:
  # A permutation needs no population: it allows for cells that are always busy, and frames that are busy everywhere.
  - name: scan
    type: scan
    model: permutation
    span: 30         # frames of history
    max_duration: 7
    radius: 4
    p_below: 0.005   # so about one frame in 250 has a false alarm

sinks:
  - {type: zmq, bind: "tcp://127.0.0.1:5555"}
