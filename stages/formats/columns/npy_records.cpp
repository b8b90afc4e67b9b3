// NumPy's structured arrays, as tables.
#include <fmt/format.h>

#include <charconv>

#include "sluice/stages/formats/columns/columns.hpp"
#include "sluice/stages/formats/npy.hpp"
#include "sluice/stages/formats/npy_header.hpp"
#include "sluice/stages/formats/packed_frames.hpp"

namespace sluice {
namespace {

constexpr u64 kLongestNpyRecord = u64{1} << 16U;

// Reads a dtype such as [('t','<u8'),('wave','<i2',(4,))], which has lost its spaces.
class DtypeParser {
 public:
  explicit DtypeParser(std::string_view text) : rest_(text) {}

  RecordLayout parse() {
    RecordLayout layout;
    for (expect('['); !accept(']'); accept(',')) {
      expect('(');
      RecordLayout::Member member{.name = quoted(), .offset = layout.bytes};
      expect(',');
      const std::string code = quoted();
      const u64 count = accept(',') ? elements() : 1;
      expect(')');
      member.big_endian = code.starts_with('>');
      if (count == 1) member.type = npy_sample_type(code);
      layout.bytes = saturating_add(layout.bytes, saturating_mul(count, bytes_of_code(code)));
      if (!member.name.empty()) layout.members.push_back(std::move(member));  // else it is padding
    }
    if (layout.bytes == 0 || layout.bytes > kLongestNpyRecord)
      throw InputError(
          fmt::format("its records have {} bytes, and a hit has 1 to {}", layout.bytes, kLongestNpyRecord));
    return layout;
  }

 private:
  [[noreturn]] static void refuse() {
    throw InputError("its records are nested, hold Python objects or are damaged; save flat records of numbers");
  }

  static u64 bytes_of_code(std::string_view code) {
    u64 size = 0;
    if (code.size() < 3 || std::from_chars(code.data() + 2, code.data() + code.size(), size).ec != std::errc{})
      refuse();
    return saturating_mul(size, code[1] == 'U' ? 4 : 1);
  }

  bool accept(char letter) {
    const bool is_next = rest_.starts_with(letter);
    if (is_next) rest_.remove_prefix(1);
    return is_next;
  }

  void expect(char letter) {
    if (!accept(letter)) refuse();
  }

  std::string quoted() {
    expect('\'');
    std::string text(rest_.substr(0, rest_.find('\'')));
    rest_.remove_prefix(text.size());
    expect('\'');
    return text;
  }

  u64 elements() {
    u64 count = 1;
    for (expect('('); !accept(')'); accept(',')) {
      u64 length = 0;
      const auto [after, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), length);
      if (error != std::errc{}) refuse();
      rest_.remove_prefix(static_cast<size_t>(after - rest_.data()));
      count = saturating_mul(count, length);
    }
    return count;
  }

  std::string_view rest_;
};

class NpyRecords final : public ColumnReader {
 public:
  NpyRecords(std::unique_ptr<ByteStream> bytes, const NpyHeader& header, const ChooseColumns& choose)
      : layout_(DtypeParser(header.members).parse()),
        records_(std::move(bytes), StreamInfo::of_shape(SampleType::uint8, {layout_.bytes}, header.shape[0]),
                 /*big_endian=*/false),
        rows_(kMostRows * layout_.bytes) {
    if (header.shape.size() != 1) throw InputError("its records have several axes; save them as one list");
    columns = layout_.view(choose(layout_.stored_columns()), rows_.data());
    damage = records_.damage;
  }

  u64 read() override {
    std::vector<FrameLabel> no_labels;
    u64 count = 0;
    while (count == 0 && !records_.finished) count = records_.read(rows_, no_labels);
    for (const RecordLayout::Member& member : layout_.members) {
      for (u64 row = 0; member.big_endian && member.type && row < count; ++row)
        std::ranges::reverse(std::span(rows_).subspan((row * layout_.bytes) + member.offset, size_of(*member.type)));
    }
    return count;
  }

 private:
  RecordLayout layout_;
  PackedFrames records_;
  std::vector<std::byte> rows_;
};

}  // namespace

std::unique_ptr<ColumnReader> open_npy_table(std::unique_ptr<ByteStream> bytes, const ChooseColumns& choose) {
  const NpyHeader header = read_npy_header(*bytes);
  if (header.members.empty()) return columns_of_matrix(open_npy(std::move(bytes), header), choose);
  return std::make_unique<NpyRecords>(std::move(bytes), header, choose);
}

std::unique_ptr<ColumnReader> open_npy_columns(std::unique_ptr<InputFile> file, const FormatOptions& /*options*/,
                                               const ChooseColumns& choose) {
  return open_npy_table(std::move(file), choose);
}

}  // namespace sluice
