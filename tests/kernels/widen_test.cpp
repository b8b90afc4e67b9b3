// Unpacking and scaling of stored samples, against plain loops.
#include "sluice/kernels/widen/widen.hpp"
#include "sluice/kernels/widen/row_scales.hpp"
#include "tests/support/kernel_case.hpp"

namespace sluice::test {
namespace {

struct PackedCodes {
  Packing packing;
  std::vector<std::byte> bytes;
  Values values;  // that the codes stand for

  // The count must fill whole bytes.
  PackedCodes(KernelCase& test, u64 count, bool is_signed) {
    const u32 bits = 1U << test.between(0, 3);
    const u64 codes = u64{1} << bits;
    const bool high_first = test.one_in(2);
    packing = is_signed ? Packing::of_twos_complement(bits, high_first) : Packing::of_unsigned(bits, high_first);
    bytes.resize(count * bits / 8);
    for (u64 bit = 0; bit < count * bits; bit += bits) {
      const u64 code = test.between(0, codes - 1);
      bytes[bit / 8] |= static_cast<std::byte>(code << (high_first ? 8 - bits - (bit % 8) : bit % 8));
      values.push_back(static_cast<Real>(code) - static_cast<Real>(is_signed && code >= codes / 2 ? codes : 0));
    }
  }
};

TEST_P(Kernel, Unpack) {
  for_cases([](KernelCase& test) {
    const SampleType type = test.one_in(2) ? SampleType::float32 : static_cast<SampleType>(test.between(0, 1));
    const PackedCodes packed(test, 8 * test.between(1, 60), is_signed(type));
    const DeviceArray output = test.output(type, packed.values.size());
    unpack(test.queue(), packed.packing, type,
           {test.upload(packed.bytes), test.upload(packed.packing.table(type)), output.data, output.count});
    test.expect(output, packed.values);
  });
}

TEST_P(Kernel, RowScales) {
  for_cases([](KernelCase& test) {
    const u64 cells = 8 * test.between(1, 9);
    const u64 frames = test.between(1, 40);
    const u64 first = test.between(0, 20);
    const u64 row_frames = test.between(1, 12);
    const PackedCodes packed(test, frames * cells, test.one_in(2));
    const auto draw_list = [&] {
      const Values list = test.numbers_and_nans(SampleType::float32, cells, 4);
      return std::vector<float>(list.begin(), list.end());
    };
    std::vector<RowScales> rows;
    std::vector<std::byte> tables;
    for (u64 start = 0; start < first + frames; start += row_frames) {
      rows.push_back({draw_list(), draw_list(), draw_list(), draw_list()});
      rows.back().add_to(tables, start);
    }
    const RowScaler scaler(packed.packing, cells, row_frames, frames);
    const DeviceArray output = test.output(SampleType::float32, frames * cells);
    const DeviceArray nans = test.counters();
    scaler.run(
        test.queue(), {test.upload(packed.bytes), first, frames, cells, tables},
        {test.upload(scaler.constants()), test.scratch(scaler.scratch_bytes()), output.as<float>(), nans.as<u64>()});

    Real expected_nans = 0;
    test.expect(output, tabulate(1, frames, cells, [&](u64 /*outer*/, u64 frame, u64 cell) {
                  const RowScales& row = rows[(first + frame) / row_frames];
                  const Real value = (((packed.values[(frame * cells) + cell] - row.zeros[cell]) * row.scales[cell]) +
                                      row.offsets[cell]) *
                                     row.weights[cell];
                  expected_nans += std::isnan(value) ? 1 : 0;
                  return value;
                }));
    test.expect(nans, {expected_nans});
  });
}

TEST_P(Kernel, NansInSomeColumns) {
  for_cases([](KernelCase& test) {
    const SampleType type = test.float_type();
    const Grid masked{test.between(1, 5), test.between(1, 70)};
    const u64 pitch = masked.columns + test.between(2, 9);
    Values values = test.numbers_and_nans(type, masked.rows * pitch, 23);
    const DeviceArray output = test.upload(type, values);
    const auto launch = [&]<class T>(T* to) { run_grid(test.queue(), masked, FillWithNans<T>{to, pitch}); };
    output.type == SampleType::float32 ? launch(output.as<float>()) : launch(output.as<double>());
    for (u64 at = 0; at < values.size(); ++at) values[at] = at % pitch < masked.columns ? kNan : values[at];
    test.expect(output, values);
  });
}

}  // namespace
}  // namespace sluice::test
