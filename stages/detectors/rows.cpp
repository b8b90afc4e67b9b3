// Turns an event table into candidates, so that sifters and sinks can read it.
#include "sluice/pipeline/registry.hpp"
#include "sluice/pipeline/source_adapter.hpp"

namespace sluice {
namespace {

// A piece is a row as BlockWriter::wrote_rows() takes it: its frame, its cell and its columns, each a Number.
class Rows final : public Detector {
 public:
  void declare(Parameters& /*parameters*/) override {}
  [[nodiscard]] bool takes_table() const override { return true; }
  [[nodiscard]] bool has_form(Form form) const override { return form == Form::cpu; }
  // A source's rows cannot be cut into shares by frame.
  [[nodiscard]] bool uses_crew() const override { return true; }

  Description plan(const StreamInfo& input, Checker& /*check*/) override {
    table_ = *input.table;
    cells_ = input.cells();
    Description description;
    for (const TableInfo::Column& column : table_.columns) {
      offsets_.push_back(table_.offset_of(offsets_.size()));
      description.fields.push_back({column.name, is_float(column.type)});
    }
    return description;
  }

  Needs prepare(Form /*form*/, u64 /*most_frames*/) override {
    return {.piece_bytes = row_size() * sizeof(Number), .least_pieces = table_.most_rows};
  }

  void search(const Work& work, const Page& page) const override {
    *page.end = table_.most_rows == 0 ? copy_rows(work.window.rows, page) : gather_rows(work.window, page);
  }

  void join(const Window& /*window*/, std::span<std::byte> pieces, Emitter& out) override {
    for (std::span<const Number> row = as<Number>(pieces); !row.empty(); row = row.subspan(row_size())) {
      const auto frame = static_cast<u64>(row[0].integer);
      const auto cell = static_cast<u64>(row[1].integer);
      if (cell >= cells_) throw std::runtime_error("a row's cell lies outside the frame");
      std::ranges::copy(row.subspan(2, offsets_.size()), out.emit(frame, cell, frame, 0, out.label_of(frame)));
    }
  }

  void keep(Archive& /*state*/) override {}

 private:
  [[nodiscard]] size_t row_size() const { return 2 + offsets_.size(); }

  // A page resumes at a row.
  [[nodiscard]] PageEnd copy_rows(std::span<const Number> rows, const Page& page) const {
    const u64 left = (rows.size() / row_size()) - page.resume_at;
    const u64 count = std::min(left, page.capacity);
    std::ranges::copy(rows.subspan(page.resume_at * row_size(), count * row_size()),
                      reinterpret_cast<Number*>(page.pieces));
    return {count, page.resume_at + count, count < left};
  }

  // A page resumes at a frame of the window.
  [[nodiscard]] PageEnd gather_rows(const Window& window, const Page& page) const {
    auto* next = reinterpret_cast<Number*>(page.pieces);
    const u64 frame_bytes = table_.frame_bytes();
    PageEnd end;
    for (u64 frame = window.begin + page.resume_at; frame < window.end; ++frame) {
      const std::byte* bytes = window.samples + ((frame - window.first) * frame_bytes);
      const u64 count = *reinterpret_cast<const u64*>(bytes);
      if (count > table_.most_rows) throw std::runtime_error("a frame of its input has more rows than the table holds");
      if (end.pieces + count > page.capacity) return {end.pieces, frame - window.begin, true};
      for (u64 row = 0; row < count; ++row) {
        *next++ = number(frame);
        *next++ = number(reinterpret_cast<const u64*>(bytes + TableInfo::kCellsOffset)[row]);
        for (size_t column = 0; column < offsets_.size(); ++column) {
          *next++ = visit_sample_type(table_.columns[column].type, [&]<class T>(T) {
            return number(reinterpret_cast<const T*>(bytes + offsets_[column])[row]);
          });
        }
      }
      end.pieces += count;
    }
    return end;
  }

  TableInfo table_;
  u64 cells_ = 1;
  std::vector<u64> offsets_;  // of each column in a frame
};

const SourceAdapter kReadsSourceRows([](const StreamInfo& source, bool /*masks_gaps*/) -> SourceAdapter::Keys {
  if (!source.table) return {};
  return {{"type", "rows"}, {"publish", "false"}};
});

const Registration<Rows> kRegistration(
    "rows", "Gives a candidate for each row of an event table. It is added after any source that gives one.");

}  // namespace
}  // namespace sluice
