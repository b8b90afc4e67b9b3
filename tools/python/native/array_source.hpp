// The source of a run on one of Python's arrays.
#pragma once

#include "sluice/pipeline/source.hpp"
#include "sluice/stages/sources/stream_labels.hpp"
#include "sluice/tools/python/native/samples.hpp"

namespace sluice::python {

// An array on the GPU is read where it lies. One on the host passes through the ring, as a file does.
class ArraySource final : public Source {
 public:
  explicit ArraySource(Samples samples) : samples_(std::move(samples)) {}

  void declare(Parameters& parameters) override;
  std::optional<SourceInfo> plan(Checker& check) override;
  u64 preview(std::span<std::byte> frames) override;
  void open(Device& consumer) override;
  void produce(BlockWriter& writer) override;

 private:
  [[nodiscard]] const std::byte* frame(u64 number) const { return samples_.data + (number * frame_bytes_); }
  void lend(BlockWriter& writer) const;
  void copy(BlockWriter& writer) const;

  Samples samples_;
  StreamLabels labels_;
  std::optional<std::vector<u64>> replaced_shape_;
  OneOrMore<std::string> columns_;
  u64 frame_bytes_ = 0;
  // Kernels may read a little past their last frame, so the end of an array on the GPU is lent as a copy.
  u64 tail_frames_ = 0;
  Memory tail_ = no_memory();
};

}  // namespace sluice::python
