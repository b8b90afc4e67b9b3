// A source that no pipeline names, for a run whose frames come from the program itself.
#pragma once

#include "sluice/pipeline/block_writer.hpp"

namespace sluice {

class StandInSource final : public Source {
 public:
  // With no function, it only describes a stream.
  explicit StandInSource(SourceInfo info, std::function<void(BlockWriter&)> produce = {})
      : info_(std::move(info)), produce_(std::move(produce)) {}

  void declare(Parameters& /*parameters*/) override {}
  std::optional<SourceInfo> plan(Checker& /*check*/) override { return info_; }
  void produce(BlockWriter& writer) override { produce_(writer); }

 private:
  SourceInfo info_;
  std::function<void(BlockWriter&)> produce_;
};

}  // namespace sluice
