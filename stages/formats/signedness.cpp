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
    if ((low < codes_ / 2) == (high < codes_ / 2)) within_halves_.add(high - low);
    // The highest code may be a saturated sample.
    if (low >= codes_ / 2 || high < codes_ / 2 || high == codes_ - 1) return;
    const u64 signed_step = codes_ - (high - low);
    signed_step < codes_ / 2 ? through_zero_.add(signed_step) : through_middle_.add(high - low);
    if (signed_step <= codes_ / 16 * 3) ++short_through_zero_;
  }

  [[nodiscard]] u64 steps() const { return steps_; }

  [[nodiscard]] std::optional<bool> is_signed() const {
    const u64 crossings = through_zero_.count + through_middle_.count;
    // Rare crossings may be bursts or interference, which take long steps.
    if (crossings * 50 <= samples_) {
      const bool lies_high = 2 * in_top_quarter_ > samples_;
      if (lies_high && through_zero_.count == 0) return std::nullopt;
      return lies_high || 2 * short_through_zero_ > crossings;
    }
    const auto [fewer, more] = std::minmax(through_zero_.count, through_middle_.count);
    if (2 * more < 3 * fewer) return std::nullopt;
    return through_zero_.count > through_middle_.count;
  }

  // Whether, read this way, ordinary steps of the noise would jump from one end of the range to the other.
  [[nodiscard]] bool rules_out(bool is_signed) const {
    constexpr u64 kFewestJumps = 64;
    const Steps& jumps = is_signed ? through_middle_ : through_zero_;
    const Steps& others = is_signed ? through_zero_ : through_middle_;
    return jumps.count >= std::max({kFewestJumps, samples_ / 1000, 4 * others.count}) &&
           jumps.mean() <= 3 * (within_halves_.mean() + 1);
  }

 private:
  struct Steps {
    u64 count = 0;
    u64 length = 0;  // of all

    void add(u64 step) {
      ++count;
      length += step;
    }
    [[nodiscard]] double mean() const {
      return count == 0 ? 0 : static_cast<double>(length) / static_cast<double>(count);
    }
  };

  u64 codes_;
  u64 samples_ = 0;
  u64 steps_ = 0;
  u64 in_top_quarter_ = 0;
  u64 short_through_zero_ = 0;
  Steps through_zero_;
  Steps through_middle_;
  Steps within_halves_;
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
  if (stored.is_signed) return *stored.is_signed != tally.rules_out(*stored.is_signed);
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
  if (is_signed == stored.is_signed) return;
  stream.metadata["signed"] = is_signed ? "true" : "false";
  doubts.push_back(fmt::format("its header {} whether its samples are signed; their values show that they are {}",
                               stored.is_signed ? "misleads as to" : "does not settle",
                               is_signed ? "signed" : "unsigned"));
}

}  // namespace sluice
