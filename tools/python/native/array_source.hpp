// The source of a run on one of Python's arrays.
#pragma once

#include <cstring>

#include "sluice/pipeline/source.hpp"
#include "sluice/stages/sources/reading_threads.hpp"
#include "sluice/stages/sources/stream_labels.hpp"
#include "sluice/tools/python/native/samples.hpp"

namespace sluice::python {

// An array on the GPU is read where it lies. One on the host passes through the ring, as a file does.
class ArraySource final : public Source {
 public:
  explicit ArraySource(Samples samples) : samples_(std::move(samples)) {}

  void declare(Parameters& parameters) override {
    labels_.declare(parameters);
    parameters.add("shape", replaced_shape_, "That of the source which the array replaces.");
    parameters.add("columns", columns_, "Those of a data frame, which Python has chosen already.");
  }

  std::optional<SourceInfo> plan(Checker& check) override {
    SourceInfo info{.format = "array"};
    if (samples_.columns.empty() && samples_.shape.size() > 1)
      check.refuse_if_typed("columns", "it applies to text tables and data frames; slice an array in Python");
    check.refuse_if_typed("shape", "an array has its own shape");
    if (!check.attempt("data", [&] { info.stream = samples_.stream(); })) return std::nullopt;
    labels_.keep_what_suits(info.stream, replaced_shape_, check);
    if (!labels_.apply(info.stream, check)) return std::nullopt;
    frame_bytes_ = info.stream.frame_bytes();
    if (samples_.gpu) {
      tail_frames_ = std::min(ceil_div(kVectorSlack, frame_bytes_), samples_.shape[0]);
      info.lent_bytes = std::max<u64>(tail_frames_ * frame_bytes_, 1);  // the rest is no new memory
      info.lends_on_device = true;
    }
    return info;
  }

  u64 preview(std::span<std::byte> frames) override {
    const u64 count = samples_.gpu ? 0 : std::min<u64>(frames.size() / frame_bytes_, samples_.shape[0]);
    std::copy_n(samples_.data, count * frame_bytes_, frames.data());
    return count;
  }

  void open(Device& consumer) override {
    if (!samples_.gpu) return;
    tail_ = consumer.allocate(tail_frames_ * frame_bytes_);
    const std::unique_ptr<Queue> queue = consumer.make_queue();
    queue->copy(tail_.get(), frame(samples_.shape[0] - tail_frames_), tail_frames_ * frame_bytes_);
    queue->finish();
  }

  void produce(BlockWriter& writer) override { samples_.gpu ? lend(writer) : copy(writer); }

 private:
  [[nodiscard]] const std::byte* frame(u64 number) const { return samples_.data + (number * frame_bytes_); }

  void lend(BlockWriter& writer) const {
    const u64 tail_first = samples_.shape[0] - tail_frames_;
    for (u64 first = 0; first < samples_.shape[0] && !writer.stopping(); first = writer.next_frame()) {
      const bool in_place = first < tail_first;
      writer.lend(in_place ? frame(first) : tail_.get() + ((first - tail_first) * frame_bytes_),
                  std::min((in_place ? tail_first : samples_.shape[0]) - first, writer.block_frames()), Clock::now());
    }
  }

  void copy(BlockWriter& writer) const {
    constexpr u64 kPart = InputFile::kBytesPerThread;
    ThreadPool copiers = reading_threads(writer);
    for (u64 first = 0; first < samples_.shape[0] && !writer.stopping(); first = writer.next_frame()) {
      const std::span<std::byte> room = writer.room();
      const u64 frames = std::min<u64>(room.size() / frame_bytes_, samples_.shape[0] - first);
      const u64 bytes = frames * frame_bytes_;
      copiers.share_out(ceil_div(bytes, kPart), [&](u64 part, u64 /*worker*/) {
        const u64 offset = part * kPart;
        std::memcpy(room.data() + offset, frame(first) + offset, std::min(kPart, bytes - offset));
      });
      writer.wrote(frames, Clock::now());
    }
  }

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
