#include "sluice/stages/formats/signedness.hpp"

#include <fmt/format.h>

#include "sluice/stages/formats/telescope.hpp"

namespace sluice {
namespace {

// Only a step between codes whose top bits differ tells the readings apart. The two make it in opposite directions
// round the circle of codes, and noise takes the shorter way: 127 to 128 if it is unsigned, and 0 to -1 if signed.
class SignTally {
 public:
  explicit SignTally(u64 bits) : codes_(u64{1} << bits) {}

  void add(u64 code, u64 next) {
    ++samples_;
    if (code >= codes_ / 4 * 3) ++in_top_quarter_;
    const auto [low, high] = std::minmax(code, next);
    if (low != high) ++steps_;
    // The highest code may be a saturated sample.
    if (low >= codes_ / 2 || high < codes_ / 2 || high == codes_ - 1) return;
    const u64 signed_step = codes_ - (high - low);
    ++(signed_step < codes_ / 2 ? through_zero_ : through_middle_);
    if (signed_step <= codes_ / 16 * 3) ++short_through_zero_;
  }

  [[nodiscard]] u64 steps() const { return steps_; }

  [[nodiscard]] std::optional<bool> is_signed() const {
    const u64 crossings = through_zero_ + through_middle_;
    // Rare crossings may be bursts or interference, which take long steps.
    if (crossings * 50 <= samples_) return 2 * in_top_quarter_ > samples_ || 2 * short_through_zero_ > crossings;
    if (2 * std::max(through_zero_, through_middle_) < 3 * std::min(through_zero_, through_middle_))
      return std::nullopt;
    return through_zero_ > through_middle_;
  }

 private:
  u64 codes_;
  u64 samples_ = 0;
  u64 steps_ = 0;
  u64 in_top_quarter_ = 0;
  u64 through_zero_ = 0;
  u64 short_through_zero_ = 0;
  u64 through_middle_ = 0;
};

// From all over the file, since its start may be blank.
template <class Code>
SignTally tally_signs(const InputFile& file, u64 time_stride) {
  constexpr u64 kLooks = 32;
  constexpr u64 kValuesInLook = u64{32} << 10U;
  SignTally tally(8 * sizeof(Code));
  const u64 pairs = saturating_sub(*file.remaining() / sizeof(Code), time_stride);
  const auto codes_at = [&](u64 first, u64 count) {
    std::vector<Code> codes(count);
    std::ignore = file.read_at(file.position() + (first * sizeof(Code)), std::as_writable_bytes(std::span(codes)));
    return codes;
  };
  for (u64 first = 0; first < pairs; first += std::max(pairs / kLooks, kValuesInLook)) {
    const u64 count = std::min(kValuesInLook, pairs - first);
    const std::vector<Code> earlier = codes_at(first, count);
    const std::vector<Code> later = codes_at(first + time_stride, count);
    for (u64 index = 0; index < count; ++index) tally.add(earlier[index], later[index]);
  }
  return tally;
}

bool samples_are_signed(const InputFile& file, const StoredIntegers& stored, bool growing) {
  constexpr u64 kFewestSteps = 256;  // to judge the samples that are yet to come by
  const SignTally tally =
      (stored.bits == 8 ? tally_signs<std::uint8_t> : tally_signs<std::uint16_t>)(file, stored.time_stride);
  const bool is_too_early = growing && tally.steps() < kFewestSteps;
  const std::optional<bool> is_signed = tally.is_signed();
  if (is_signed && !is_too_early) return *is_signed;
  throw InputError(
      fmt::format("its header does not settle whether its samples are signed, and {}; set 'signed' to true or false",
                  is_too_early ? "it holds too few as yet to show it" : "they suit both readings"));
}

}  // namespace

void set_sign_from_samples(const InputFile& file, const StoredIntegers& stored, const FormatOptions& options,
                           StreamInfo& stream, std::vector<std::string>& doubts) {
  const auto before = options.metadata_before.find("signed");
  const bool is_signed = before != options.metadata_before.end() ? before->second == "true"
                                                                 : samples_are_signed(file, stored, options.growing);
  set_sample_bits(stream, stored.bits, is_signed, /*high_first=*/false);
  stream.metadata["signed"] = is_signed ? "true" : "false";
  doubts.push_back(
      fmt::format("its header does not settle whether its samples are signed; their values show that they are {}",
                  is_signed ? "signed" : "unsigned"));
}

}  // namespace sluice
