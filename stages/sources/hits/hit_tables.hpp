// The base of sources whose hits are all there before the run: files, and Python's tables.
#pragma once

#include "sluice/stages/sources/hits/hit_decoder.hpp"

namespace sluice {

// Tables are read twice. The first pass checks every row, and notes for each batch the earliest hit that follows it. So
// the second can merge hits in any order, and holds only those that it must.
class HitTables : public Source {
 public:
  void produce(BlockWriter& writer) override;

 protected:
  // Makes the first pass. With `in_series`, a counter that wraps goes on from one input to the next.
  std::optional<SourceInfo> survey(u64 inputs, bool in_series, const std::string& key, Checker& check);

  virtual std::unique_ptr<ColumnReader> open_input(u64 input, const ChooseColumns& choose) = 0;
  // Says which input a message is about.
  [[nodiscard]] virtual std::string about_input(u64 /*input*/, const std::string& message) const { return message; }

  HitKeys& keys() { return keys_; }

 private:
  struct Input {
    HitClock clock;
    HitProgress start;
    HitColumns columns;
    std::vector<u64> floors;  // for each batch, the earliest tick from there on
    bool is_damaged = false;
  };
  class Cursor;

  // Returns where its counter ended.
  HitProgress survey_input(u64 number, const HitProgress& start, Checker& check);

  HitKeys keys_;
  StreamInfo stream_;
  std::vector<Input> inputs_;
  u64 end_ = 0;
};

}  // namespace sluice
