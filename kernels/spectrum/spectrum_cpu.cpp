#include <fftw3.h>

#include <bit>
#include <mutex>

#include "sluice/kernels/spectrum/fft.hpp"

namespace sluice {
namespace {

constexpr u64 kBatchPairs = 8192;  // a batch stays in the cache
constexpr u64 kPitchPairs = 8;     // FFTW needs every row aligned as the planned one was
constexpr u64 kShortestLaneFft = 4096;

// Of FFTW's calls only those that run a plan are safe on several threads, and a process may hold several pipelines.
std::mutex fftw_planner;

template <class Real>
struct Fftw;

template <>
struct Fftw<float> {
  using Plan = fftwf_plan;
  using Complex = fftwf_complex;
  static constexpr auto kPlanReal = fftwf_plan_dft_r2c_1d;
  static constexpr auto kPlanComplex = fftwf_plan_dft_1d;
  static constexpr auto kRunReal = fftwf_execute_dft_r2c;
  static constexpr auto kRunComplex = fftwf_execute_dft;
  static constexpr auto kDestroy = fftwf_destroy_plan;
};

template <>
struct Fftw<double> {
  using Plan = fftw_plan;
  using Complex = fftw_complex;
  static constexpr auto kPlanReal = fftw_plan_dft_r2c_1d;
  static constexpr auto kPlanComplex = fftw_plan_dft_1d;
  static constexpr auto kRunReal = fftw_execute_dft_r2c;
  static constexpr auto kRunComplex = fftw_execute_dft;
  static constexpr auto kDestroy = fftw_destroy_plan;
};

// One plan for a single row, chosen by estimate: a measured plan would differ from run to run.
template <class Real>
class CpuFft final : public Fft {
  using Library = Fftw<Real>;
  using Complex = typename Library::Complex;

 public:
  explicit CpuFft(const FftKind& kind)
      : complex_(kind.complex),
        batch_{ceil_div(kBatchPairs, kind.input_pairs()), ceil_to(kind.input_pairs(), kPitchPairs),
               ceil_to(kind.output_pairs(), kPitchPairs)} {
    const std::scoped_lock planning(fftw_planner);
    const std::unique_ptr<void, void (*)(void*)> example(
        fftw_malloc((batch_.input_pitch + batch_.output_pitch) * sizeof(Complex)), fftw_free);
    if (!example) throw std::runtime_error("there is no memory for an FFT of this length");
    auto* input = static_cast<Complex*>(example.get());
    Complex* output = input + batch_.input_pitch;
    const auto length = static_cast<int>(kind.length);
    constexpr unsigned kFlags = FFTW_ESTIMATE | FFTW_DESTROY_INPUT;
    plan_ = complex_ ? Library::kPlanComplex(length, input, output, FFTW_FORWARD, kFlags)
                     : Library::kPlanReal(length, *input, output, kFlags);
    if (plan_ == nullptr) throw std::runtime_error("FFTW has no plan for this length");
  }
  ~CpuFft() override {
    const std::scoped_lock planning(fftw_planner);
    Library::kDestroy(plan_);
  }

  [[nodiscard]] Batch batch() const override { return batch_; }

  void run(const Queue& /*queue*/, u64 rows, std::byte* input, std::byte* output, std::byte* /*work*/) const override {
    for (u64 row = 0; row < rows; ++row) {
      Complex* from = reinterpret_cast<Complex*>(input) + (row * batch_.input_pitch);
      Complex* to = reinterpret_cast<Complex*>(output) + (row * batch_.output_pitch);
      complex_ ? Library::kRunComplex(plan_, from, to) : Library::kRunReal(plan_, *from, to);
    }
  }

 private:
  bool complex_;
  Batch batch_;
  typename Library::Plan plan_ = nullptr;
};

}  // namespace

std::unique_ptr<Fft> plan_fft_on_cpu(const FftKind& kind) {
  if (kind.type == SampleType::float32 && kind.complex && kind.length >= kShortestLaneFft &&
      std::has_single_bit(kind.length))
    return plan_lane_fft(kind.length);
  if (kind.type == SampleType::float32) return std::make_unique<CpuFft<float>>(kind);
  return std::make_unique<CpuFft<double>>(kind);
}

}  // namespace sluice
