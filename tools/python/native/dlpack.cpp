#include "sluice/tools/python/native/dlpack.hpp"

#include <fmt/format.h>

#include "sluice/pipeline/settings/mistake.hpp"

namespace sluice::python {
namespace {

std::shared_ptr<Device> gpu_holding(const nb::handle& array) {
  const auto place = nb::cast<nb::tuple>(array.attr("__dlpack_device__")());
  // PyTorch gives a member of an enumeration.
  const auto number_at = [&](size_t index) { return nb::cast<int>(place[index].attr("__index__")()); };
  const int kind = number_at(0);
  if (kind == nb::device::cpu::value) return nullptr;
  if (kind != nb::device::cuda::value && kind != nb::device::cuda_managed::value)
    throw InputError(fmt::format("the array is neither in host memory nor on a CUDA GPU (DLPack device {})", kind));
  if (const int number = number_at(1); number != 0) {
    throw InputError(fmt::format(
        "the array is on GPU {}, and a process uses its first. Start Python with only that one in CUDA_VISIBLE_DEVICES",
        number));
  }
  // On another thread, since the caller's may have chosen another GPU, and must keep it.
  GpuSearch search = run_interruptibly([](const auto& /*interrupted*/) { return open_gpu(); });
  if (!search.device) throw InputError("the array is on a GPU, which cannot be used: " + search.why_none);
  return std::move(search.device);
}

nb::ndarray<nb::ro> once_written(const nb::handle& array, Device& gpu) {
  const auto queue = run_interruptibly([&](const auto& /*interrupted*/) { return gpu.make_queue(); });
  // The array's library makes this stream wait for its own.
  const auto stream = reinterpret_cast<std::uintptr_t>(queue->cuda_stream());
  auto held = nb::cast<nb::ndarray<nb::ro>>(array.attr("__dlpack__")(nb::arg("stream") = stream));
  without_gil([&] { queue->finish(); });
  return held;
}

SampleType sample_type_of(const nb::dlpack::dtype& dtype) {
  using Code = nb::dlpack::dtype_code;
  std::string name;
  switch (static_cast<Code>(dtype.code)) {
    case Code::Int: name = fmt::format("int{}", dtype.bits); break;
    case Code::UInt:
    case Code::Bool: name = fmt::format("uint{}", dtype.bits); break;
    case Code::Float: name = fmt::format("float{}", dtype.bits); break;
    case Code::Complex: name = fmt::format("float{}", dtype.bits / 2); break;
    default: break;
  }
  const auto* found = std::ranges::find(kSampleTypeNames, name);
  if (found == kSampleTypeNames.end() || dtype.lanes != 1)
    throw InputError("samples are integers of 8 to 64 bits, or floats of 32 or 64; convert the array first");
  return static_cast<SampleType>(found - kSampleTypeNames.begin());
}

bool is_row_major(const nb::ndarray<nb::ro>& array) {
  i64 stride = 1;
  for (size_t axis = array.ndim(); axis-- > 0; stride *= static_cast<i64>(array.shape(axis))) {
    if (array.shape(axis) > 1 && array.stride(axis) != stride) return array.size() == 0;
  }
  return true;
}

}  // namespace

BorrowedArray::BorrowedArray(const nb::handle& array, const std::string& described, const std::string& names)
    : Samples{.gpu = gpu_holding(array), .description = described, .columns = names} {
  held_ = gpu ? once_written(array, *gpu) : nb::cast<nb::ndarray<nb::ro>>(array);
  if (held_.ndim() == 0) throw InputError("the data is a single number, and needs a first axis for time");
  if (!is_row_major(held_))
    throw InputError("an array on the GPU is read in place, so it must be contiguous and row-major; copy it first");
  data = static_cast<const std::byte*>(held_.data());
  type = sample_type_of(held_.dtype());
  complex = held_.dtype().code == static_cast<std::uint8_t>(nb::dlpack::dtype_code::Complex);
  if (gpu && reinterpret_cast<std::uintptr_t>(data) % held_.itemsize() != 0)
    throw InputError("an array on the GPU is read in place, so it must be aligned for its type; copy it first");
  shape.assign(held_.shape_ptr(), held_.shape_ptr() + held_.ndim());
}

}  // namespace sluice::python
