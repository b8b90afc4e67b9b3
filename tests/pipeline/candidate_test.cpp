#include "sluice/pipeline/candidate.hpp"

#include <gtest/gtest.h>

namespace sluice {
namespace {

TEST(Fields, NeverTakeTheNameOfAnotherColumn) {
  std::vector<Field> fields;
  for (const char* name : {"value", "timestamp", "timestamp_", "value", "index.time"}) add_field(fields, {name});
  for (int item = 0; item < 2; ++item) add_field(fields, {.name = "event", .is_item = true});
  std::vector<std::string> names;
  std::ranges::transform(fields, std::back_inserter(names), &Field::name);
  EXPECT_EQ(names, (std::vector<std::string>{"value", "timestamp_", "timestamp__", "value_", "index_time", "event_",
                                             "event_"}));
}

}  // namespace
}  // namespace sluice
