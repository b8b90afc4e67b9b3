#include <fmt/format.h>

#include <charconv>
#include <thread>

#include "sluice/pipeline/observations.hpp"
#include "sluice/pipeline/registry.hpp"
#include "sluice/pipeline/text/text_file.hpp"
#include "sluice/stages/sources/dada/buffer_feed.hpp"
#include "sluice/stages/sources/dada/dada_ring.hpp"
#include "sluice/stages/sources/reading_threads.hpp"
#include "sluice/stages/sources/stream_labels.hpp"

namespace sluice {
namespace {

// PSRDADA's own waits cannot be interrupted, so the ring is polled.
constexpr std::chrono::microseconds kDadaPollPeriod(200);
constexpr std::chrono::microseconds kDadaReleasePeriod(20);
constexpr std::chrono::milliseconds kDadaHeaderPeriod(2);

// Zero is no key: it stands for memory that no other process can find.
u32 read_dada_key(std::string_view text) {
  if (text.starts_with("0x")) text.remove_prefix(2);
  u32 key = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), key, 16);
  if (error != std::errc{} || end != text.data() + text.size() || key == 0 || key + 1 == 0)
    throw InputError("a ring's key is up to 8 hexadecimal digits, as in dada");
  return key;
}

// All that the stages were planned by.
std::string outline_of_layout(const DadaLayout& layout) {
  const StreamInfo& stream = layout.stream;
  const Coordinate megahertz = stream.axes.back().coordinate.value_or(Coordinate{.step = 0});
  const auto pol_type = stream.metadata.find("pol_type");
  return fmt::format("{}{} every {:.12g} s, from {:.12g} MHz in steps of {:.12g}, with the strides {}",
                     stream.describe(), pol_type == stream.metadata.end() ? "" : " " + pol_type->second,
                     *stream.frame_seconds(), megahertz.start, megahertz.step,
                     fmt::join(layout.arrangement.strides, ", "));
}

class SamplesInMemory final : public ByteStream {
 public:
  explicit SamplesInMemory(std::span<const std::byte> bytes) : rest_(bytes) {}

  size_t read_some(std::span<std::byte> into) override {
    const size_t count = std::min(into.size(), rest_.size());
    std::ranges::copy(rest_.first(count), into.begin());
    rest_ = rest_.subspan(count);
    return count;
  }
  [[nodiscard]] std::optional<u64> remaining() const override { return rest_.size(); }

 private:
  std::span<const std::byte> rest_;
};

class DadaSource final : public Source {
 public:
  void declare(Parameters& parameters) override {
    parameters.add("key", key_, "The ring's key, in hexadecimal, as `dada_db -k` takes it.");
    parameters.add("header", header_path_,
                   "A file with a header like the writer's, so that the run can be planned and ready before the first "
                   "observation. By default it waits for the ring's first header.");
    parameters.add("observations", most_observations_, "Ends the run after so many. By default it waits for the next.")
        .at_least(1);
    parameters.add("signed", options_.is_signed,
                   "Whether integers are signed. By default voltages are, and a filterbank's first buffer decides.");
    parameters.add("pol_type", options_.pol_type,
                   "What a filterbank's planes hold, if its header does not say: `AABB`, `AABBCRCI` or `IQUV`.");
    parameters.add(
        "order", options_.order,
        "The order of time, frequency and polarisation, slowest first, as in `TFP`, in place of the header's.");
    labels_.declare(parameters);
  }

  std::optional<SourceInfo> plan(Checker& check) override {
    check.refuse_if_typed("start_mjd", "each observation's header gives its start");
    if (!check.clean() || !check.attempt("key", [&] { ring_.emplace(read_dada_key(key_)); })) return std::nullopt;
    if (!check.attempt(header_path_.empty() ? "key" : "header", [&] { describe(check); })) return std::nullopt;
    for (const std::string& doubt : layout_->doubts) check.warn("key", about_ring(doubt));
    SourceInfo info{.stream = layout_->stream, .format = "dada", .live = true, .observations = observations_};
    info.frames_per_second = 1 / *info.stream.frame_seconds();
    observations_->brings_dates = true;
    if (!labels_.apply(info.stream, check)) return std::nullopt;
    return info;
  }

  void open(Device& consumer) override {
    ring_->join();
    if (!layout_->is_in_stream_order) return;
    for (const std::span<std::byte> buffer : ring_->buffers()) {
      shared_.push_back(consumer.share(buffer));
      if (shared_.back()) continue;
      shared_.clear();
      return;
    }
  }

  void produce(BlockWriter& writer) override {
    if (layout_->is_in_stream_order && shared_.empty())
      writer.incident("copied_buffers",
                      about_ring("its buffers cannot be page-locked, so they are copied, which is slower"));
    ThreadPool copiers = reading_threads(
        writer, ceil_div(writer.block_frames() * writer.limits().frame_bytes, InputFile::kBytesPerThread));
    BufferFeed feed(*layout_, writer, copiers, !shared_.empty());
    for (u64 count = 0; count < most_observations_.value_or(kUnbounded); ++count) {
      const std::optional<std::string> text = wait_for_observation(writer);
      if (!text) return;
      const DadaLayout layout = checked_layout(*text);
      if (count != 0) writer.restart();
      observations_->begin({{count, 0}, layout.stream.start_mjd, Pointing::in_metadata(layout.stream.metadata)});
      feed.begin_at(ring_->bytes_taken());
      if (!read_observation(writer, feed)) return;
      ring_->end_observation();
      writer.incident("cut_observations",
                      about_ring("an observation ends in mid-frame, and its last bytes are not used"),
                      feed.spare_bytes() != 0 ? 1 : 0);
    }
  }

 private:
  [[nodiscard]] std::string about_ring(std::string_view text) const { return fmt::format("ring {}: {}", key_, text); }

  [[nodiscard]] DadaLayout layout_in(const std::string& text) const {
    try {
      return {parse_dada_lines(text), options_};
    } catch (const InputError& error) {
      throw InputError(about_ring(error.what()));
    }
  }

  // Before the run, there is nothing to stop but the process.
  template <class Look>
  void wait_in_plan(const Checker& check, std::string_view what, const Look& has_come) const {
    if (!has_come()) check.warn_now(about_ring(fmt::format("waiting for {}", what)));
    for (; !has_come(); std::this_thread::sleep_for(kDadaHeaderPeriod)) {
      if (!ring_->exists()) throw InputError(about_ring("it was destroyed"));
    }
  }

  void describe(Checker& check) {
    constexpr u64 kBytesForSign = u64{4} << 20U;
    if (header_path_.empty()) {
      wait_in_plan(check, "its first header. With 'source.header', a run is planned without it",
                   [&] { return ring_->header().has_value(); });
      layout_ = layout_in(ring_->header().value_or(""));
    } else {
      check.reads("header", header_path_);
      layout_.emplace(parse_dada_lines(read_text(header_path_, kLongestDadaHeader, "a DADA header")), options_);
      layout_->stream.start_mjd.reset();
      for (const char* key : {"source_name", "ra", "dec"}) layout_->stream.metadata.erase(key);
    }
    planned_outline_ = outline_of_layout(*layout_);
    if (!layout_->has_open_sign) return;
    std::span<const std::byte> samples;
    wait_in_plan(check, "samples, to see whether they are signed. With 'source.signed', a run is planned without them",
                 [&] { return !(samples = ring_->any_samples()).empty(); });
    SamplesInMemory first(samples.first(std::min<u64>(samples.size(), kBytesForSign)));
    FormatOptions growing = options_;
    growing.growing = true;
    layout_->settle_sign(*InputFile::spool(first), growing);
  }

  // Gives its header once its first buffer has come too. Nothing once the run is stopping, or the ring is gone.
  std::optional<std::string> wait_for_observation(BlockWriter& writer) {
    while (!writer.stopping() && ring_->exists()) {
      const bool has_samples = ring_->has_samples();
      if (ring_->is_header_abandoned()) {
        ring_->skip_header();
        writer.incident("empty_observations", about_ring("a header came with no data, and is passed over"));
      } else if (std::optional<std::string> text = has_samples ? ring_->header() : std::nullopt) {
        return text;
      } else {
        std::this_thread::sleep_for(std::min<Duration>(writer.idle(), kDadaPollPeriod));
      }
    }
    return std::nullopt;
  }

  [[nodiscard]] DadaLayout checked_layout(const std::string& text) const {
    DadaLayout layout = layout_in(text);
    if (const std::string outline = outline_of_layout(layout); outline != planned_outline_) {
      throw InputError(
          about_ring(fmt::format("the next observation is {}, and this run was planned for {}. It stays in "
                                 "the ring, for a new run",
                                 outline, planned_outline_)));
    }
    return layout;
  }

  // Returns false if the run stops first. It then takes no more buffers, and gives back those that it has.
  bool read_observation(BlockWriter& writer, BufferFeed& feed) {
    std::deque<u64> last_blocks;  // of the buffers that it holds
    while (!writer.stopping() || !last_blocks.empty()) {
      if (!last_blocks.empty() && feed.blocks_done() >= last_blocks.front()) {
        last_blocks.pop_front();
        if (ring_->release()) return true;
      } else if (const auto buffer = writer.stopping() ? std::nullopt : ring_->take()) {
        feed.send(*buffer, Clock::now());
        last_blocks.push_back(feed.blocks_sent());
      } else if (ring_->exists()) {
        std::this_thread::sleep_for(
            std::min<Duration>(writer.idle(), last_blocks.empty() ? kDadaPollPeriod : kDadaReleasePeriod));
      } else {
        throw InputError(about_ring("it was destroyed before the end of its observation"));
      }
    }
    return false;
  }

  std::string key_ = "dada";
  std::filesystem::path header_path_;
  std::optional<u64> most_observations_;
  FormatOptions options_;
  StreamLabels labels_;

  std::optional<DadaRing> ring_;
  std::vector<Memory> shared_;  // the ring's buffers, if the consumer can read them in place
  std::optional<DadaLayout> layout_;
  std::string planned_outline_;
  std::shared_ptr<Observations> observations_ = std::make_shared<Observations>();
};

const Registration<DadaSource> kRegistration("dada", "Reads a PSRDADA ring in place, one observation after another.");

}  // namespace
}  // namespace sluice
