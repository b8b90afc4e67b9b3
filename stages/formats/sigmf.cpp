// SigMF recordings: bare samples in NAME.sigmf-data, described by the JSON in NAME.sigmf-meta.
#include <fmt/format.h>

#include <cmath>
#include <set>

#include "sluice/pipeline/settings/words.hpp"
#include "sluice/pipeline/text/text_file.hpp"
#include "sluice/stages/formats/packed_frames.hpp"
#include "sluice/stages/formats/sigmf_meta.hpp"
#include "sluice/stages/formats/stretches.hpp"

namespace sluice {
namespace {

constexpr std::string_view kMetaExtension = ".sigmf-meta";
constexpr std::string_view kDataExtension = ".sigmf-data";
// A recorder takes these times from its computer's clock.
constexpr double kDatetimeSlackSeconds = 1e-3;
constexpr double kTuningSlackHertz = 1e-3;

SigmfMeta read_sigmf_meta(const InputFile& file) {
  constexpr u64 kLongest = u64{256} << 20U;
  if (file.size() > kLongest)
    throw InputError(
        fmt::format("its metadata is {} long, and the most is {}", format_bytes(file.size()), format_bytes(kLongest)));
  return SigmfMeta::parse(decode_text(file.head(file.size())));
}

// Unsigned samples lie about the middle of their range. Between two bytes that is 127.5, which needs floats. Wider
// samples become signed as they are read.
void centre_unsigned(StreamInfo& stream) {
  if (stream.type == SampleType::uint16) stream.type = SampleType::int16;
  if (stream.type == SampleType::uint32) stream.type = SampleType::int32;
  if (stream.type == SampleType::uint64) stream.type = SampleType::int64;
  if (stream.type != SampleType::uint8) return;
  stream.type = SampleType::float32;
  stream.packing = Packing::of_unsigned(8, /*high_first=*/false);
  for (float& level : stream.packing->levels) level -= 127.5F;
}

StreamInfo describe_sigmf(const Header& global) {
  const u64 channels = global.count("core:num_channels", 1);
  const std::string datatype = global.text("core:datatype");
  for (size_t index = 0; index < kSampleTypeNames.size(); ++index) {
    const auto type = static_cast<SampleType>(index);
    const std::string code = fmt::format("{}{}", name_of(type)[0], 8 * size_of(type));
    for (const char* order : {"_le", "_be", size_of(type) == 1 ? "" : "_le"}) {
      if (datatype != "r" + code + order && datatype != "c" + code + order) continue;
      StreamInfo stream = StreamInfo::of_shape(type, channels == 1 ? std::vector<u64>{} : std::vector{channels});
      stream.complex = datatype[0] == 'c';
      centre_unsigned(stream);
      stream.metadata["samples"] = "voltage";
      global.copy_to(stream, {{"description", "core:description"}, {"instrument", "core:hw"}});
      return stream;
    }
  }
  throw InputError(
      fmt::format("its core:datatype is '{}', where one such as cf32_le, ri16_be or cu8 is needed", datatype));
}

class SigmfFrames final : public Stretches {
 public:
  SigmfFrames(std::unique_ptr<InputFile> data, const SigmfMeta& meta, const FormatOptions& options)
      : data_(std::move(data)),
        big_endian_(meta.global.text("core:datatype").ends_with("_be")),
        trailing_bytes_(meta.global.count("core:trailing_bytes", 0, 0)) {
    stream = describe_sigmf(meta.global);
    const bool has_rate = meta.global.has("core:sample_rate");
    if (const auto hertz = choose_sample_rate(
            has_rate ? std::optional(meta.global.positive("core:sample_rate")) : std::nullopt, options, *this))
      set_frame_seconds(stream, 1 / *hertz);
    if (!stream.frame_seconds())
      doubts.emplace_back("it has no core:sample_rate, so time has no unit; set 'sample_rate'");
    has_offset_ = meta.global.text("core:datatype")[1] == 'u';
    seam.slack_seconds = kDatetimeSlackSeconds;
    place_captures(meta);
    choose_tuning(options.tuning_hertz);
    if (options.growing) return;
    stream.axes[0].length = 0;
    for (size_t index = 0; index < captures_.size(); ++index) {
      if (is_read(index)) stream.axes[0].length = captures_[index].first + frames_in(index);
    }
    note_any_cut();
  }

  bool grow() override { return data_->grow(); }

 private:
  struct Capture {
    u64 sample;  // its first, counting those in the file
    u64 first;   // the same, counting lost ones too
    u64 offset;
    std::optional<double> hertz;  // its centre frequency
  };

  // The samples from the start of one capture to that of the next, where they say.
  [[nodiscard]] u64 samples_between(const Header& before, const Header& next, u64 stored) const {
    long double samples = stored;
    const std::optional<double> period = stream.frame_seconds();
    if (before.has("core:global_index") && next.has("core:global_index")) {
      samples = before.count("core:global_index", {}, 0);
      samples = next.count("core:global_index", {}, 0) - samples;
    } else if (period && before.has("core:datetime") && next.has("core:datetime")) {
      const long double seconds =
          (mjd_of_utc(next.text("core:datetime")) - mjd_of_utc(before.text("core:datetime"))) * kSecondsPerDay;
      if (seconds - (samples * *period) > kDatetimeSlackSeconds) samples = std::round(seconds / *period);
    }
    return static_cast<u64>(std::clamp<long double>(samples, stored, 0x1p60L));
  }

  void place_captures(const SigmfMeta& meta) {
    const Header& opening = meta.captures[0];
    const auto start_of = [](const Header& capture) { return capture.count("core:sample_start", 0, 0); };
    // A capture that gives no frequency keeps the one before.
    auto tuning_of = [hertz = std::optional<double>()](const Header& capture) mutable {
      if (capture.has("core:frequency")) hertz = capture.number("core:frequency");
      return hertz;
    };
    // Some writers count from the file's first sample, and some from core:offset before it.
    const u64 stated_offset = meta.global.count("core:offset", 0, 0);
    const u64 origin = start_of(opening) >= stated_offset ? stated_offset : 0;
    captures_.push_back({0, 0, opening.count("core:header_bytes", 0, 0), tuning_of(opening)});
    if (opening.has("core:datetime")) {
      stream.start_mjd = mjd_of_utc(opening.text("core:datetime")) -
                         ((start_of(opening) - origin) / kSecondsPerDay * stream.frame_seconds().value_or(0));
    }
    for (size_t index = 1; index < meta.captures.size(); ++index) {
      const Header& before = meta.captures[index - 1];
      const Header& capture = meta.captures[index];
      if (start_of(capture) < start_of(before)) throw InputError("its captures are not in order of core:sample_start");
      const u64 stated = start_of(capture) - start_of(before);
      const u64 stored = start_of(capture) - origin - captures_.back().sample;
      const u64 lost = samples_between(before, capture, stated) - stated;
      const u64 bytes =
          saturating_add(saturating_mul(stored, stream.frame_bytes()), capture.count("core:header_bytes", 0, 0));
      captures_.push_back({start_of(capture) - origin, captures_.back().first + stored + lost,
                           saturating_add(captures_.back().offset, bytes), tuning_of(capture)});
      if (captures_.back().first > u64{1} << 60U) throw InputError("its captures lie too far apart");
    }
  }

  // A stream has one centre frequency, so the captures at any other are gaps.
  void choose_tuning(std::optional<double> wanted) {
    constexpr size_t kMostNamed = 8;
    std::set<double> tunings;
    for (const Capture& capture : captures_) {
      if (capture.hertz) tunings.insert(*capture.hertz);
    }
    if (!wanted && tunings.empty()) return;
    const auto chosen = wanted ? tunings.lower_bound(*wanted - kTuningSlackHertz) : tunings.begin();
    if (wanted ? chosen == tunings.end() || *chosen > *wanted + kTuningSlackHertz : tunings.size() > 1) {
      std::vector<std::string> names;
      for (const double hertz : tunings) names.push_back(fmt::format("{} MHz", hertz / 1e6));
      if (names.size() > kMostNamed) {
        names.resize(kMostNamed);
        names.emplace_back("and more");
      }
      throw InputError(fmt::format("{}; set 'tuning' to one of its centre frequencies: {}",
                                   wanted ? fmt::format("no capture is at {} MHz", *wanted / 1e6) : "it was retuned",
                                   fmt::join(names, ", ")));
    }
    stream.metadata["centre_mhz"] = fmt::format("{}", *chosen / 1e6);
    if (tunings.size() > 1) tuning_ = *chosen;
  }

  [[nodiscard]] bool is_read(size_t index) const {
    return frames_in(index) > 0 && (!tuning_ || captures_[index].hertz == tuning_);
  }

  [[nodiscard]] u64 bytes_from(u64 offset) const {
    return data_->size() - std::min(saturating_add(offset, trailing_bytes_), data_->size());
  }

  [[nodiscard]] u64 frames_in(size_t index) const {
    const u64 present = bytes_from(captures_[index].offset) / stream.frame_bytes();
    return index + 1 == captures_.size() ? present
                                         : std::min(present, captures_[index + 1].sample - captures_[index].sample);
  }

  void note_any_cut() {
    const Capture& last = captures_.back();
    if (const u64 spare = bytes_from(last.offset) % stream.frame_bytes(); spare != 0)
      damage = describe_cut(last.sample + frames_in(captures_.size() - 1), spare);
    if (last.offset > data_->size()) damage = "it is cut off (truncated) before its last capture";
  }

  std::optional<Stretch> next_stretch() override {
    for (size_t index = current_; index < captures_.size(); ++index) {
      if (!is_read(index) || captures_[index].first + frames_in(index) <= next_frame()) continue;
      current_ = index;
      return Stretch{captures_[index].first, frames_in(index)};
    }
    note_any_cut();
    return std::nullopt;
  }

  void copy(u64 first, u64 frames, std::byte* into) override {
    const std::span samples(into, frames * stream.frame_bytes());
    data_->read_at(captures_[current_].offset + (first * stream.frame_bytes()), samples, *helpers);
    if (stream.packing) return;
    if (big_endian_) swap_bytes(samples, size_of(stream.type));
    if (has_offset_) remove_offset(samples, size_of(stream.type));
  }

  std::unique_ptr<InputFile> data_;
  bool big_endian_;
  bool has_offset_ = false;
  u64 trailing_bytes_;
  std::optional<double> tuning_;  // of the captures that are read, if they are not all
  std::vector<Capture> captures_;
  size_t current_ = 0;
};

// Either file may be gzipped, or have its extension in capitals.
std::filesystem::path other_of_pair(std::filesystem::path path, std::string_view extension) {
  if (same_word(path.extension().string(), ".gz")) path.replace_extension();
  path.replace_extension();
  std::string capitals(extension);
  for (char& letter : capitals) letter = static_cast<char>(std::toupper(letter));
  for (const std::string& ending : {std::string(extension), std::string(extension) + ".gz", capitals}) {
    std::error_code unknown;
    if (std::filesystem::exists(path.string() + ending, unknown)) return path += ending;
  }
  return path += extension;
}

std::unique_ptr<InputFile> open_companion(const std::filesystem::path& path) {
  try {
    return InputFile::unpacked(path);
  } catch (const InputError& error) {
    throw InputError(fmt::format("it goes with '{}': {}", path.string(), error.what()));
  }
}

std::unique_ptr<FrameReader> open_sigmf(std::unique_ptr<InputFile> file, const FormatOptions& options) {
  if (file->extension() == ".sigmf")
    throw InputError("it is a SigMF archive; unpack it with tar, and give the .sigmf-meta file");
  const bool given_meta = file->extension() == kMetaExtension;
  std::filesystem::path other = other_of_pair(file->path(), given_meta ? kDataExtension : kMetaExtension);
  const SigmfMeta meta = read_sigmf_meta(given_meta ? *file : *open_companion(other));
  if (given_meta && meta.global.has("core:dataset"))
    other.replace_filename(std::filesystem::path(meta.global.text("core:dataset")).filename());
  if (given_meta) file = open_companion(other);
  if (options.growing && file->is_copy()) throw InputError("gzipped samples cannot be read while they grow");
  auto reader = std::make_unique<SigmfFrames>(std::move(file), meta, options);
  reader->companions = {other};
  return reader;
}

Evidence recognise_sigmf(const InputFile& file) {
  const std::string extension = file.extension();
  if (extension == kMetaExtension) return Evidence::signature;
  return extension == kDataExtension ? Evidence::plausible : Evidence::none;
}

const FormatRegistration kRegistration({"sigmf", {"sample_rate", "tuning", "follow"}, recognise_sigmf, open_sigmf});

}  // namespace
}  // namespace sluice
