#include <cmath>
#include <cstdlib>

#include "sluice/pipeline/registry.hpp"
#include "sluice/stages/sinks/table_sink.hpp"

namespace sluice {
namespace {

u64 first_frame_of(const Schema& schema) {
  const auto found = schema.metadata.find("first_frame");
  return found == schema.metadata.end() ? 0 : std::strtoull(found->second.c_str(), nullptr, 10);
}

struct BurstColumns {
  static constexpr std::string_view kTakes = "bursts, on axes [time, dm]";

  Schema schema;
  AxisColumn dm{schema, "dm"};
  AxisColumn seconds{schema, "time", "s"};
  FieldColumn value{schema, "value"};
  FieldColumn members{schema, "members"};
  FieldColumn start{schema, "start"};
  FieldColumn end{schema, "end"};
  u64 file_start = first_frame_of(schema);  // the number of the file's first sample
};

class HeimdallSink final : public TableSink<BurstColumns> {
 public:
  HeimdallSink() : TableSink("heimdall") {}

 private:
  void append_row(std::string& out, const BurstColumns& columns, const Candidate& burst,
                  std::span<const Number> fields) override {
    const u64 width = std::max<u64>(columns.schema.width_of(fields), 1);
    const u64 begin = saturating_sub(burst.frame, width / 2);
    const u64 first = columns.end.exists() ? columns.start.of(fields, begin) : begin;
    const u64 last = columns.end.of(fields, begin + width - 1);
    // Heimdall's readers look samples up in the file, and a frame may be the sum of several.
    const u64 samples = columns.schema.stride;
    const auto in_file = [&](u64 frame) { return saturating_sub(frame * samples, columns.file_start); };
    fmt::format_to(std::back_inserter(out), "{:.6g}\t{}\t{:.12g}\t{}\t{}\t{:.6g}\t{}\t{}\t{}\t\n",
                   columns.value.of(fields, 0.0), in_file(burst.frame), columns.seconds.coordinate.at(burst.frame),
                   std::lround(std::log2(width * samples)), columns.dm.index_of(burst), columns.dm.of(burst),
                   columns.members.of(fields, u64{1}), in_file(first), in_file(last + 1) - 1);
  }
};

const Registration<HeimdallSink> kRegistration("heimdall", "Writes bursts in the columns of Heimdall's `.cand` files.");

}  // namespace
}  // namespace sluice
