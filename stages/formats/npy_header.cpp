#include "sluice/stages/formats/npy_header.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

namespace sluice {
namespace {

constexpr u64 kLongestHeader = u64{1} << 20U;

std::string type_code(SampleType type, bool complex) {
  if (complex) return fmt::format("c{}", 2 * size_of(type));
  const char integer = is_signed(type) ? 'i' : 'u';
  return fmt::format("{}{}", is_float(type) ? 'f' : integer, size_of(type));
}

std::string read_exactly(ByteStream& bytes, size_t count) {
  std::string text(count, '\0');
  if (bytes.read_fully(std::as_writable_bytes(std::span(text))) != count)
    throw InputError("it ends inside its .npy header");
  return text;
}

// The header is a Python dict. This gives its text from the key's value on, without spaces.
std::string_view value_of(std::string_view dict, std::string_view key) {
  const std::string label = fmt::format("'{}':", key);
  const size_t at = dict.find(label);
  if (at == std::string_view::npos) throw InputError(fmt::format("its .npy header has no '{}'", key));
  return dict.substr(at + label.size());
}

std::string_view without_byte_order(std::string_view code) {
  return code.substr(std::min(code.find_first_not_of("<>|="), code.size()));
}

void parse_type(std::string_view text, NpyHeader& header) {
  if (!text.starts_with('\'')) {
    header.members = text;
    return;
  }
  const std::string_view descr = text.substr(1, text.find('\'', 1) - 1);
  header.big_endian = descr.starts_with('>');
  const std::string_view code = without_byte_order(descr);
  header.complex = code == "c8" || code == "c16";
  const std::string_view part = code == "c8" ? "f4" : "f8";
  const std::optional<SampleType> type = npy_sample_type(header.complex ? part : code);
  if (!type) {
    throw InputError(fmt::format("its dtype '{}' is not supported; the sample types are {}, complex64, complex128",
                                 descr.substr(0, 20), fmt::join(kSampleTypeNames, ", ")));
  }
  header.type = *type;
}

std::vector<u64> parse_shape(std::string_view text) {
  if (!text.starts_with('(')) throw InputError("the shape in its .npy header is not a tuple");
  std::vector<u64> shape;
  for (text.remove_prefix(1); !text.starts_with(')');) {
    const auto [after, error] = std::from_chars(text.data(), text.data() + text.size(), shape.emplace_back());
    if (error != std::errc{})
      throw InputError("the shape in its .npy header has a length that is negative, too large or no number");
    text.remove_prefix(static_cast<size_t>(after - text.data()));
    if (text.starts_with('L')) text.remove_prefix(1);  // as Python 2 wrote
    if (text.starts_with(',')) text.remove_prefix(1);
  }
  if (shape.empty()) throw InputError("it holds a single number, with no axis to be time");
  return shape;
}

}  // namespace

std::optional<SampleType> npy_sample_type(std::string_view code) {
  code = without_byte_order(code);
  for (size_t index = 0; index < kSampleTypeNames.size(); ++index) {
    if (type_code(static_cast<SampleType>(index), false) == (code == "b1" ? "u1" : code))
      return static_cast<SampleType>(index);
  }
  return std::nullopt;
}

NpyHeader read_npy_header(ByteStream& bytes) {
  const std::string start = read_exactly(bytes, kNpyMagic.size() + 2);
  if (!start.starts_with(kNpyMagic)) throw InputError("it does not begin as a .npy file does");
  const int version = static_cast<unsigned char>(start[kNpyMagic.size()]);
  if (version < 1 || version > 3)
    throw InputError(fmt::format("its .npy version is {}; versions 1 to 3 are supported", version));
  u32 length = 0;
  read_exactly(bytes, version == 1 ? 2 : 4).copy(reinterpret_cast<char*>(&length), sizeof length);
  if (length > kLongestHeader)
    throw InputError(fmt::format("its .npy header claims to be {} long", format_bytes(length)));

  std::string dict = read_exactly(bytes, length);
  std::ranges::replace(dict, '"', '\'');
  bool is_quoted = false;
  std::erase_if(dict, [&](char letter) {
    is_quoted = is_quoted != (letter == '\'');
    return letter == ' ' && !is_quoted;
  });
  NpyHeader header{.shape = parse_shape(value_of(dict, "shape")),
                   .fortran_order = value_of(dict, "fortran_order").starts_with("True")};
  parse_type(value_of(dict, "descr"), header);
  return header;
}

bool has_own_npy_header(const InputFile& file) {
  constexpr size_t kBytesBeforeDict = 10;
  return file.head(kBytesBeforeDict) == make_npy_header({}, 0).substr(0, kBytesBeforeDict);
}

std::string make_npy_header(const StreamInfo& stream, u64 frames) {
  constexpr size_t kDictBytes = 246;  // with the 10 bytes before it, a multiple of 64
  const std::string dict =
      fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}, {}), }}",
                  type_code(stream.type, stream.complex), frames, fmt::join(stream.frame_shape(), ", "));
  return fmt::format("{}\x01{}{}{}{:<{}}\n", kNpyMagic, '\0', static_cast<char>(kDictBytes), '\0', dict,
                     kDictBytes - 1);
}

}  // namespace sluice
