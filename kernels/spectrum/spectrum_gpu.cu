#include <cufftXt.h>
#include <dlfcn.h>

#include "sluice/kernels/device/grid_gpu.cuh"
#include "sluice/kernels/spectrum/fft.hpp"
#include "sluice/kernels/spectrum/steps.hpp"

namespace sluice {
namespace {

// The library takes hundreds of megabytes, so it is loaded only for a pipeline that needs it.
void* load_cufft() {
  const std::string name = "libcufft.so." + std::to_string(CUFFT_VER_MAJOR);
  if (void* library = dlopen(name.c_str(), RTLD_NOW)) return library;
  const std::string cause = dlerror();
  if (void* library = dlopen(("/usr/local/cuda/lib64/" + name).c_str(), RTLD_NOW)) return library;
  throw std::runtime_error("cannot load cuFFT (" + cause + "); add its folder to LD_LIBRARY_PATH");
}

struct Cufft {
  template <class Function>
  Function* find(const char* name) const {
    if (void* symbol = dlsym(library, name)) return reinterpret_cast<Function*>(symbol);
    throw std::runtime_error(std::string("cannot load cuFFT (") + dlerror() + ")");
  }

  void* library = load_cufft();
  decltype(cufftCreate)* create = find<decltype(cufftCreate)>("cufftCreate");
  decltype(cufftDestroy)* destroy = find<decltype(cufftDestroy)>("cufftDestroy");
  decltype(cufftSetAutoAllocation)* set_allocation = find<decltype(cufftSetAutoAllocation)>("cufftSetAutoAllocation");
  decltype(cufftMakePlan1d)* make_plan = find<decltype(cufftMakePlan1d)>("cufftMakePlan1d");
  decltype(cufftSetWorkArea)* set_work_area = find<decltype(cufftSetWorkArea)>("cufftSetWorkArea");
  decltype(cufftSetStream)* set_stream = find<decltype(cufftSetStream)>("cufftSetStream");
  decltype(cufftXtExec)* execute = find<decltype(cufftXtExec)>("cufftXtExec");
};

void check_cufft(cufftResult status, const char* doing) {
  if (status != CUFFT_SUCCESS)
    throw std::runtime_error(std::string("cuFFT failed while ") + doing + ", with status " + std::to_string(status));
}

class GpuFft final : public Fft {
 public:
  GpuFft() { check_cufft(cufft_.create(&plan_), "starting"); }
  ~GpuFft() override { cufft_.destroy(plan_); }

  void plan(const FftKind& kind) {
    const bool single = kind.type == SampleType::float32;
    const cufftType type = kind.complex ? (single ? CUFFT_C2C : CUFFT_Z2Z) : (single ? CUFFT_R2C : CUFFT_D2Z);
    const u64 rows = ceil_div(kind.gpu_batch_pairs, kind.input_pairs());
    size_t work_bytes = 0;
    check_cufft(cufft_.set_allocation(plan_, 0), "planning");
    check_cufft(cufft_.make_plan(plan_, static_cast<int>(kind.length), type, static_cast<int>(rows), &work_bytes),
                "planning");
    batch_ = {rows, kind.input_pairs(), kind.output_pairs(), work_bytes};
  }

  [[nodiscard]] Batch batch() const override { return batch_; }

  void run(const Queue& queue, u64 /*rows*/, std::byte* input, std::byte* output, std::byte* work) const override {
    check_cufft(cufft_.set_stream(plan_, stream_of(queue)), "joining a stream");
    check_cufft(cufft_.set_work_area(plan_, work), "taking its memory");
    check_cufft(cufft_.execute(plan_, input, output, CUFFT_FORWARD), "starting a transform");
  }

 private:
  Cufft cufft_;
  cufftHandle plan_{};
  Batch batch_;
};

}  // namespace

std::unique_ptr<Fft> plan_fft_on_gpu(const FftKind& kind) {
  auto fft = std::make_unique<GpuFft>();
  fft->plan(kind);
  return fft;
}

// NOLINTBEGIN(bugprone-macro-parentheses): its argument is a type
#define SLUICE_FOLDS_OF(T)                                                      \
  template void run_grid_on_gpu(const Queue&, const Grid&, const FoldTaps<T>&); \
  template void run_grid_on_gpu(const Queue&, const Grid&, const FoldAcrossSeries<T>&);
// NOLINTEND(bugprone-macro-parentheses)

SLUICE_FOLDS_OF(std::int8_t)
SLUICE_FOLDS_OF(std::uint8_t)
SLUICE_FOLDS_OF(std::int16_t)
SLUICE_FOLDS_OF(std::uint16_t)
SLUICE_FOLDS_OF(std::int32_t)
SLUICE_FOLDS_OF(std::uint32_t)
SLUICE_FOLDS_OF(std::int64_t)
SLUICE_FOLDS_OF(std::uint64_t)
SLUICE_FOLDS_OF(float)
SLUICE_FOLDS_OF(double)
SLUICE_FOLDS_OF(ThroughSteps<float>)
SLUICE_FOLDS_OF(ThroughSteps<double>)

template void run_grid_on_gpu(const Queue&, const Grid&, const KeepBins<float>&);
template void run_grid_on_gpu(const Queue&, const Grid&, const KeepBins<double>&);

}  // namespace sluice
