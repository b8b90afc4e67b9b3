// Reading a column at a detector's pieces, and finding the frames with NaNs, against plain loops.
#include "sluice/kernels/marks/marks.hpp"
#include "tests/reference/arrays.hpp"
#include "tests/support/kernel_case.hpp"

namespace sluice::test {
namespace {

TEST_P(Kernel, GatherColumn) {
  struct Piece {
    u32 other;
    u32 steps;
    u64 element;
  };
  for_cases([](KernelCase& test) {
    const Values column = test.numbers(SampleType::uint8, 300, 8);
    const u64 step = test.between(0, 5);
    std::vector<Piece> pieces(test.between(1, 3 * GatherColumn::kThreads));
    Values expected;  // each entry's element and index
    for (Piece& piece : pieces) {
      piece = {7, static_cast<u32>(test.between(0, 19)), test.between(0, 199)};
      const u64 element = piece.element + (step * piece.steps);
      expected.insert(expected.end(), {static_cast<Real>(element), column[element]});
    }
    const DeviceArray entries = test.output(SampleType::uint64, expected.size());
    run_grid(test.queue(), {1, GatherColumn::kThreads},
             GatherColumn{test.upload(std::as_bytes(std::span(pieces))),
                          sizeof(Piece),
                          test.upload_items(std::vector<u64>{pieces.size()}),
                          {offsetof(Piece, element), offsetof(Piece, steps), step},
                          test.upload(SampleType::uint8, column).as<std::uint8_t>(),
                          entries.as<ColumnEntry>()});
    test.expect(entries, expected);
  });
}

TEST_P(Kernel, MarkNanFrames) {
  for_cases([](KernelCase& test) {
    const SampleType type = test.float_type();
    SeriesArray input{test.between(1, 50), test.size_up_to(40), test.between(1, 2)};  // [frame][cell][part]
    input.values = test.numbers_and_nans(type, input.size());
    const bool watches_all = test.one_in(2);
    const Values watched = test.numbers(SampleType::uint8, input.length, 1);
    const DeviceArray marks = test.upload(SampleType::uint8, Values(1 + input.outer));
    run_grid(test.queue(), {1, input.size()},
             MarkNanFrames{test.upload(type, input.values).samples(), input.length * input.inner, input.inner,
                           watches_all ? nullptr : test.upload(SampleType::uint8, watched).as<std::uint8_t>(),
                           marks.as<std::uint8_t>()});
    Values expected(marks.count);
    for_each_index(input.outer, input.length, input.inner, [&](u64 frame, u64 cell, u64 part) {
      if (std::isnan(input.at(frame, cell, part)) && (watches_all || watched[cell] != 0))
        expected[0] = expected[1 + frame] = 1;
    });
    test.expect(marks, expected);
  });
}

}  // namespace
}  // namespace sluice::test
