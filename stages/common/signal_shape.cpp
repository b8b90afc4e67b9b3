#include "sluice/stages/common/signal_shape.hpp"

namespace sluice {
namespace {

struct Share {
  u64 index;
  double weight;
};

// A Gaussian out to three widths, with weights that add up to 1. What passes an open end is lost.
std::vector<Share> spread(const Axis& axis, u64 centre, double width) {
  const auto length = static_cast<i64>(axis.length);
  const i64 reach = std::min(static_cast<i64>(std::ceil(3 * width)), length);
  std::vector<Share> shares;
  double total = 0;
  for (i64 offset = -reach; offset <= reach; ++offset) {
    const double weight = std::exp(-0.5 * std::pow(static_cast<double>(offset) / width, 2));
    const i64 index = static_cast<i64>(centre) + offset;
    total += weight;
    if (axis.wraps || (index >= 0 && index < length))
      shares.push_back({static_cast<u64>((index + length) % length), weight});
  }
  for (Share& share : shares) share.weight /= total;
  return shares;
}

}  // namespace

SignalShape::SignalShape(const StreamInfo& stream, Signal signal, double width, u64 channels)
    : axes_(stream.axes),
      signal_(signal),
      width_(width),
      pulse_axis_(stream.has_axis("sample") ? stream.find_axis("sample") : 0),
      pulse_length_(static_cast<u64>(std::ceil(12 * width))),
      channels_(channels) {}

u64 SignalShape::stride_of(size_t axis) const {
  u64 stride = 1;
  while (++axis < axes_.size()) stride *= axes_[axis].length;
  return stride;
}

double SignalShape::pulse_at(double amplitude, u64 delay) const {
  return amplitude * std::exp(-static_cast<double>(delay) / width_);
}

void SignalShape::add_jet(u64 centre, double amplitude, std::span<double> frame) const {
  const Axis& rows = axes_[axes_.size() - 2];
  const Axis& columns = axes_.back();
  const u64 in_plane = centre % (rows.length * columns.length);
  const std::vector<Share> across = spread(columns, in_plane % columns.length, width_);
  for (const Share& row : spread(rows, in_plane / columns.length, width_)) {
    for (const Share& column : across) {
      frame[centre - in_plane + (row.index * columns.length) + column.index] += amplitude * row.weight * column.weight;
    }
  }
}

void SignalShape::add_pulse_in_record(u64 start, double amplitude, std::span<double> frame) const {
  const u64 stride = stride_of(pulse_axis_);
  const u64 length = axes_[pulse_axis_].length;
  const u64 samples = std::min(pulse_length_, length - (start / stride % length));
  for (u64 delay = 0; delay < samples; ++delay) frame[start + (delay * stride)] += pulse_at(amplitude, delay);
}

void SignalShape::add(const Injection& injection, double amplitude, u64 number, std::span<double> frame) const {
  if (signal_ == Signal::jets) return add_jet(injection.cell, amplitude, frame);
  const u64 inner = stride_of(pulse_axis_);
  const u64 length = pulse_axis_ == 0 ? 1 : axes_[pulse_axis_].length;
  const u64 all = stride_of(0) / length;
  const u64 first = (injection.cell / inner / length * inner) + (injection.cell % inner);
  for (u64 step = 0; step < std::min(channels_, all); ++step) {
    const u64 channel = (first + step) % all;
    const u64 cell = (((channel / inner * length) + (injection.cell / inner % length)) * inner) + (channel % inner);
    if (pulse_axis_ != 0) add_pulse_in_record(cell, amplitude, frame);
    if (pulse_axis_ == 0) frame[cell] += pulse_at(amplitude, number - injection.frame);
  }
}

}  // namespace sluice
