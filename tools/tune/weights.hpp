// The weights of simulated events, which say how likely each is in life.
#pragma once

#include "sluice/stages/formats/number_file.hpp"
#include "sluice/tools/common/attribution.hpp"
#include "sluice/tools/tune/statistics.hpp"
#include "sluice/tools/tune/tune.hpp"

namespace sluice::tune {

// One for each frame. Only their ratios matter. Failures are InputErrors.
class Weights {
 public:
  // With none given, every frame has 1.
  Weights(const std::optional<GivenWeights>& given, Origin origin) : origin_(std::move(origin)) {
    if (!given) return;
    const auto* path = std::get_if<std::filesystem::path>(&*given);
    weights_ = path != nullptr ? attributed_to(origin_, [&] { return read(*path); }) : std::get<1>(*given);
    const auto bad = std::ranges::find_if(weights_, [](double weight) { return !std::isfinite(weight) || weight < 0; });
    if (bad != weights_.end())
      refuse(fmt::format("frame {} has the weight {}, and weights must be 0 or more", bad - weights_.begin(), *bad));
    const double greatest = weights_.empty() ? 0 : std::ranges::max(weights_);
    if (greatest == 0) refuse("no frame has any weight");
    for (double& weight : weights_) weight /= greatest;  // so that their squares stay in range
  }

  [[nodiscard]] bool are_given() const { return !weights_.empty(); }
  [[nodiscard]] Tally of(u64 frame) const {
    if (!are_given()) return Tally::of_count(1);
    if (frame >= weights_.size())
      refuse(fmt::format("it has {} weights, and there is a frame {}", weights_.size(), frame));
    return {1, weights_[frame], weights_[frame] * weights_[frame]};
  }
  [[nodiscard]] Tally of(u64 first, u64 end) const {
    Tally all = Tally::of_count(are_given() ? 0 : end - first);
    for (u64 frame = first; are_given() && frame < end; ++frame) all += of(frame);
    return all;
  }
  // Too many weights are as sure a sign of the wrong file as too few.
  void check_length(u64 frames) const {
    if (are_given() && frames != kUnbounded && frames != weights_.size())
      refuse(fmt::format("it has {} weights, for {} frames", weights_.size(), frames));
  }
  [[noreturn]] void refuse(const std::string& cause) const { throw InputError(origin_, cause); }

 private:
  static std::vector<double> read(const std::filesystem::path& path) {
    const NumberFile file(path, u64{1} << 28U);
    if (file.shape[0] != file.numbers.size()) throw InputError("it must have one column, with a weight for each frame");
    return {file.numbers.begin(), file.numbers.end()};
  }

  Origin origin_;
  std::vector<double> weights_;
};

}  // namespace sluice::tune
