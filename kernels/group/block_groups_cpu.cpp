#include <cstring>
#include <numeric>

#include "sluice/kernels/group/block_steps.hpp"

namespace sluice {
namespace {

struct UnsharedWords {
  static u64 peek(const u64* word) { return *word; }
  static void lower(u64* word, u64 value) { *word = std::min(*word, value); }
  static void raise(u64* word, u64 value) { *word = std::max(*word, value); }
  static void add(u64* word, u64 amount) { *word += amount; }
  static void add(u128* word, u128 amount) { *word += amount; }
  static u32 exchange(u32* word, u32 value) { return std::exchange(*word, value); }
  static u64 replace(u64* word, u64 expected, u64 value) {
    return *word == expected ? std::exchange(*word, value) : *word;
  }
  static void copy(const void* from, std::byte* to, u64 bytes) { std::memcpy(to, from, bytes); }
};

template <GroupStep Step>
[[gnu::flatten]] void take_for_all_hits(const GroupSteps<UnsharedWords>& steps) {
  for (u32 hit = 0; hit < steps.count(); ++hit) steps.take<Step>(hit);
}

}  // namespace

void group_block_on_cpu(const BlockGrouping& job) {
  const GroupSteps<UnsharedWords> steps(job);
  take_for_all_hits<GroupStep::load>(steps);
  take_for_all_hits<GroupStep::paint>(steps);
  take_for_all_hits<GroupStep::link>(steps);
  take_for_all_hits<GroupStep::gather>(steps);
  take_for_all_hits<GroupStep::locate>(steps);
  take_for_all_hits<GroupStep::weigh>(steps);
  u64* places = job.scratch.places;
  std::exclusive_scan(places, places + steps.count() + 1, places, u64{0});
  take_for_all_hits<GroupStep::write>(steps);
  steps.end_page();
}

}  // namespace sluice
