// Makes carriers of a screen's seeds, on the CPU.
//
// Every path that crosses a strong carrier picks up some of it, and can outshine a weak carrier nearby. So the best
// seed is fitted and its track taken out, and the seeds around it are worked out again before any of them counts.
#pragma once

#include "sluice/kernels/carriers/screen.hpp"

namespace sluice {

struct Carrier {
  enum class Kind : std::uint8_t {
    carrier,
    out_of_range,  // too slow or too fast
    flash,         // in one frame, so that it has no drift
  };

  Track track;
  double snr = 0;
  u64 sidebands = 0;
  Kind kind = Kind::carrier;
};

class CarrierPicker {
 public:
  struct Settings {
    double level = 0;     // that a carrier's S/N must be over
    i64 least_drift = 0;  // in channels, of either sign
    i64 most_drift = 0;
    i64 distance = 0;  // see TrackFitter::take()

    // What a rough measure of a carrier must reach. A high level would leave the screen's integers too coarse.
    [[nodiscard]] double rough_level(double share) const { return share * std::min(level, 10.0); }
    [[nodiscard]] float seed_level() const { return static_cast<float>(rough_level(0.6)); }
  };

  explicit CarrierPicker(const CarrierScreen& screen);

  // It changes the cells and the seeds. They are in host memory, as the spectra that they were made from are.
  std::vector<Carrier> pick(const Spectra& spectra, const CarrierCells& cells, CarrierSeed* seeds,
                            const Settings& settings);

 private:
  const CarrierScreen& screen_;
  std::shared_ptr<Device> cpu_ = open_cpu();
  std::unique_ptr<Queue> queue_ = cpu_->make_queue();
  Memory scratch_;
};

}  // namespace sluice
