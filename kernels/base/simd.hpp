// Chooses the vector instructions that CPU kernels run with.
#pragma once

#include <cstdint>
#include <string>

namespace sluice {

// The instruction set that the CPU kernels use on this machine, such as "AVX2".
std::string simd_target();

enum class SimdWidth : std::uint8_t { baseline, avx2, avx512 };
// By Highway's choice of target.
SimdWidth simd_width();

#ifdef __x86_64__
template <class Body>
[[gnu::target("avx2,fma"), gnu::flatten]] void with_avx2(Body body) {
  body();
}
template <class Body>
[[gnu::target("avx512f,avx512bw,avx512dq,avx512vl,fma"), gnu::flatten]] void with_avx512(Body body) {
  body();
}
#endif

// Runs plain loops, and all that they call, as the compiler vectorises them for this machine.
template <class Body>
[[gnu::flatten]] void with_widest_simd(Body body) {
  // Under ThreadSanitizer nothing is vectorised, and the copies would only lengthen the build.
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
  if (simd_width() == SimdWidth::avx512) return with_avx512(body);
  if (simd_width() == SimdWidth::avx2) return with_avx2(body);
#endif
  body();
}

}  // namespace sluice
