#include "sluice/kernels/series/held_values.hpp"
#include "sluice/pipeline/registry.hpp"
#include "sluice/stages/transforms/series_batches.hpp"

namespace sluice {
namespace {

class Dropouts final : public SeriesBatches {
 public:
  void declare(Parameters& /*parameters*/) override {}

  Description plan(const StreamInfo& input, Checker& /*check*/) override {
    constexpr u64 kBatch = 1024;
    return plan_batches(input, kBatch, 2 * kLongestRunOfChance);
  }

 private:
  void change(std::span<double> series, std::span<double> /*scratch*/) const override { drop_held_values(series); }
};

const Registration<Dropouts> kRegistration(
    "dropouts", "Makes NaNs of a value that is held for longer than chance allows, as where lost data was filled in.");

}  // namespace
}  // namespace sluice
