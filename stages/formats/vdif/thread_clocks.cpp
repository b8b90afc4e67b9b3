#include "sluice/stages/formats/vdif/thread_clocks.hpp"

#include <fmt/format.h>

#include <set>

namespace sluice {
namespace {

// Among values that are equally common, it takes the nearest to 0.
i64 most_common(const std::multiset<i64>& values) {
  return std::ranges::max(values, {}, [&](i64 value) { return std::pair(values.count(value), -std::abs(value)); });
}

}  // namespace

ThreadClocks::ThreadClocks(std::span<const VdifHeader> headers) : epoch_mjd_(headers[0].epoch_mjd()) {
  const u64 first_thread = headers[0].thread();
  std::set<u64> threads;
  std::set<VdifTime> first_threads_times;
  for (const VdifHeader& header : headers) {
    threads.insert(header.thread());
    if (header.thread() == first_thread) first_threads_times.insert(time_of(header));
  }
  threads_ = threads.size();
  std::set<u64> agreeing;
  for (const VdifHeader& header : headers) {
    if (first_threads_times.contains(time_of(header))) agreeing.insert(header.thread());
  }

  std::map<u64, std::multiset<i64>> differences;
  for (size_t place = 0; place < headers.size(); ++place) {
    if (headers[place].thread() != first_thread) continue;
    const size_t from = saturating_sub(place, threads.size() - 1);
    for (const VdifHeader& near : headers.subspan(from, std::min(place + threads.size(), headers.size()) - from)) {
      if (!agreeing.contains(near.thread()) && near.number() == headers[place].number())
        differences[near.thread()].insert(time_of(near).second - time_of(headers[place]).second);
    }
  }
  std::multiset<i64> all;
  for (const u64 thread : threads)
    all.insert(seconds_ahead_[thread] = differences.contains(thread) ? most_common(differences.at(thread)) : 0);
  const i64 usual = most_common(all);
  for (auto& [thread, seconds] : seconds_ahead_) seconds -= usual;
  std::erase_if(seconds_ahead_, [](const auto& entry) { return entry.second == 0; });
}

VdifTime ThreadClocks::time_of(const VdifHeader& header) const {
  const auto ahead = seconds_ahead_.find(header.thread());
  const i64 second =
      static_cast<i64>(header.second()) + ((header.epoch_mjd() - epoch_mjd_) * static_cast<i64>(kSecondsPerDay));
  return {ahead == seconds_ahead_.end() ? second : second - ahead->second, header.number()};
}

std::string ThreadClocks::describe_disagreement() const {
  if (seconds_ahead_.empty()) return "";
  std::vector<std::string> errors;
  for (const auto& [thread, seconds] : seconds_ahead_) errors.push_back(fmt::format("{} by {:+} s", thread, seconds));
  return fmt::format("the clocks of some threads differ from the rest ({}). Their frames are matched by number, and {}",
                     excerpt_of(fmt::format("{}", fmt::join(errors, ", "))),
                     agree_on_date() ? "the start time is that of the rest"
                                     : "there is no start time, unless 'threads' lists those whose clock is right");
}

}  // namespace sluice
