// How a tool gets at the stream that a stage gives.
#pragma once

#include <functional>

#include "sluice/pipeline/stage.hpp"

namespace sluice {

// A detector that finds nothing. On the CPU, `use` gets each window of its input, whole and in order.
class StreamTap final : public Detector {
 public:
  void declare(Parameters& /*parameters*/) override {}
  [[nodiscard]] bool takes_complex() const override { return true; }
  [[nodiscard]] bool uses_crew() const override { return true; }  // or else windows would be cut up among threads
  Description plan(const StreamInfo& input, Checker& /*check*/) override {
    stream = input;
    return {.fields = {{"value"}}};
  }
  Needs prepare(Form /*form*/, u64 /*most_frames*/) override { return {}; }
  void search(const Work& work, const Page& /*page*/) const override {
    if (use && work.window.frames != 0) use(stream, work.window);
  }
  void join(const Window& /*window*/, std::span<std::byte> /*pieces*/, Emitter& /*out*/) override {}
  void keep(Archive& /*state*/) override {}

  StreamInfo stream;  // once it is planned
  std::function<void(const StreamInfo&, const Window&)> use;
};

}  // namespace sluice
