#include "sluice/kernels/series/whiten.hpp"

#include <fmt/format.h>

#include "sluice/pipeline/registry.hpp"
#include "sluice/stages/transforms/series_batches.hpp"

namespace sluice {
namespace {

// It leaves white noise as it is, so the model of the noise needs no step for it.
class Whiten final : public SeriesBatches {
 public:
  void declare(Parameters& parameters) override {
    parameters.add("window", window_,
                   "The frames that share one measure of the noise, at widths up to a sixteenth of it.");
  }

  Description plan(const StreamInfo& input, Checker& check) override {
    constexpr u64 kShortest = 256;
    constexpr u64 kLongest = u64{1} << 24U;
    u64 window = kShortest;
    check.attempt("window", [&] {
      const u64 typed = input.axes[0].whole_samples_in(window_);
      if (typed < kShortest || typed > kLongest)
        throw InputError(fmt::format("it must be {} to {} frames, and is {}", kShortest, kLongest, typed));
      window = typed;
    });
    whitener_.emplace(window / 16);
    return plan_batches(input, window, window / 4);
  }

 private:
  [[nodiscard]] u64 scratch_size(u64 samples) const override { return Whitener::scratch_size(samples); }
  void change(std::span<double> series, std::span<double> scratch) const override {
    whitener_->whiten(series, scratch);
  }

  Quantity window_{32768};
  std::optional<Whitener> whitener_;
};

const Registration<Whiten> kRegistration(
    "whiten", "Turns red noise down to the level of the white, so that a sum of any width is in true sigmas.");

}  // namespace
}  // namespace sluice
