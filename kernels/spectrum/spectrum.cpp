#include "sluice/kernels/spectrum/spectrum.hpp"

#include <cmath>
#include <numbers>

#include "sluice/kernels/device/grid_cpu.hpp"
#include "sluice/kernels/spectrum/fft_rows.hpp"

namespace sluice {
namespace {

// Each taper is a sum of cosines, with these coefficients.
constexpr std::array<std::array<double, 4>, 5> kCosineTerms{
    {{1}, {0.5, -0.5}, {0.54, -0.46}, {0.42, -0.5, 0.08}, {0.35875, -0.48829, 0.14128, -0.01168}}};

double weight_of(const SpectrumShape& shape, u64 frame) {
  const double turn = static_cast<double>(frame) / static_cast<double>(shape.frames_read());
  const double weight = taper_at(shape, turn);
  // Negating every other sample moves frequency 0 to the middle bin, at no cost.
  return shape.complex && frame % 2 == 1 ? -weight : weight;
}

template <class Real>
std::vector<std::byte> weights_of(const SpectrumShape& shape) {
  const u64 parts = shape.complex ? 2 : 1;
  std::vector<std::byte> bytes(shape.frames_read() * parts * sizeof(Real));
  for (u64 frame = 0; frame < shape.frames_read(); ++frame)
    std::fill_n(reinterpret_cast<Real*>(bytes.data()) + (frame * parts), parts,
                static_cast<Real>(weight_of(shape, frame)));
  return bytes;
}

template <class Real>
u64 scratch_bytes_of(const Fft& fft) {
  Carver scratch;
  const FftRows<Real> rows(fft, fft.batch().rows, scratch);
  return scratch.used();
}

// Whether the samples are the FFT's rows as they lie.
bool is_fft_input(const SpectrumShape& shape) {
  return is_float(shape.type) && !shape.complex && shape.series == 1 && shape.taps == 1 &&
         shape.stride == shape.length && shape.taper == Taper::rectangular;
}

bool is_stepped(const LaneReader& samples) {
  return samples.has_steps() || samples.stored() != samples.type;
}

template <class T>
FoldInput<T>::Samples samples_as(const LaneReader& samples) {
  if constexpr (std::is_arithmetic_v<T>) {
    return reinterpret_cast<const T*>(samples.data);
  } else {
    return samples;
  }
}

template <class T>
void run_fold(const Queue& queue, u64 rows, const FoldTaps<T>& fold) {
  constexpr u64 kManyToFold = 4;  // series
  if constexpr (kWithCuda) {
    if (queue.on_gpu() && fold.series >= kManyToFold)
      return run_grid_on_gpu(queue, {ceil_div(fold.pairs, FoldAcrossSeries<T>::kPairs), rows},
                             FoldAcrossSeries<T>{fold});
  }
  run_grid(queue, {rows, fold.pairs, 2 * fold.taps}, fold);
}

}  // namespace

double taper_at(const SpectrumShape& shape, double turn) {
  double weight = 0;
  double angle = 0;
  for (const double term : kCosineTerms.at(static_cast<size_t>(shape.taper))) {
    if (term != 0) weight += term * std::cos(angle);
    angle += 2 * std::numbers::pi * turn;
  }
  const double from_centre = std::numbers::pi * static_cast<double>(shape.taps) * (turn - 0.5);
  if (shape.taps > 1 && from_centre != 0) weight *= std::sin(from_centre) / from_centre;
  return weight;
}

Spectrometer::Spectrometer(const SpectrumShape& shape, bool on_gpu)
    : shape_(shape),
      fft_(plan_fft({real_type_for(shape.type), shape.complex, shape.length}, on_gpu)),
      weights_(real_type_for(shape.type) == SampleType::float32 ? weights_of<float>(shape)
                                                                : weights_of<double>(shape)) {}

u64 Spectrometer::scratch_bytes() const {
  return real_type_for(shape_.type) == SampleType::float32 ? scratch_bytes_of<float>(*fft_)
                                                           : scratch_bytes_of<double>(*fft_);
}

template <class T>
void Spectrometer::run_batch(const Queue& queue, const SpectrumJob& job, u64 first_row, Carver scratch) const {
  using Real = FoldInput<T>::Real;
  const u64 rows = std::min(fft_->batch().rows, (job.spectra * shape_.series) - first_row);
  const u64 bins = shape_.bins();
  const u64 parts = shape_.complex ? 2 : 1;
  const FftRows<Real> fft(*fft_, rows, scratch);
  const FoldTaps<T> fold{.samples = samples_as<T>(job.samples),
                         .weights = reinterpret_cast<const Real*>(job.weights),
                         .rows = fft.input(),
                         .pitch = fft.input_pitch(),
                         .pairs = bins,
                         .taps = shape_.taps,
                         .first_row = first_row,
                         .series = shape_.series,
                         .spectrum_step = shape_.stride * shape_.series * parts,
                         .series_step = parts,
                         .pair_step = 2 * shape_.series,
                         .second_step = shape_.complex ? 1 : shape_.series};
  const std::byte* own_rows = job.samples.data + (first_row * shape_.length * sizeof(Real));
  if (queue.on_gpu() && !is_stepped(job.samples) && is_fft_input(shape_) && rows == fft_->batch().rows &&
      reinterpret_cast<std::uintptr_t>(own_rows) % sizeof(Pair<Real>) == 0) {
    fft.transform_from(queue, own_rows);
  } else {
    run_fold(queue, rows, fold);
    fft.transform(queue);
  }
  const auto keep = [&](u64 from, u64 count, u64 to) {
    Real* output = reinterpret_cast<Real*>(job.output) + (((first_row * bins) + to) * (shape_.as_power ? 1 : 2));
    run_grid(queue, {rows, count},
             KeepBins<Real>{fft.output() + from, output, fft.output_pitch(), bins, shape_.as_power});
  };
  keep(0, bins - shape_.rotation, shape_.rotation);
  keep(bins - shape_.rotation, shape_.rotation, 0);
}

void Spectrometer::run(const Queue& queue, const SpectrumJob& job) const {
  const u64 batch_rows = fft_->batch().rows;
  queue.crew().share_out(ceil_div(job.spectra * shape_.series, batch_rows), [&](u64 batch, u64 worker) {
    const Carver scratch(job.scratch + (worker * scratch_bytes()));
    const u64 first = batch * batch_rows;
    if (is_stepped(job.samples)) {
      visit_real_type(shape_.type,
                      [&]<class Real>(Real) { run_batch<ThroughSteps<Real>>(queue, job, first, scratch); });
    } else {
      visit_sample_type(shape_.type, [&]<class T>(T) { run_batch<T>(queue, job, first, scratch); });
    }
  });
}

}  // namespace sluice
