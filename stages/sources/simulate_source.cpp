#include <cmath>

#include "sluice/pipeline/registry.hpp"
#include "sluice/pipeline/system/thread_pool.hpp"
#include "sluice/stages/io/result_file.hpp"
#include "sluice/stages/sinks/json_lines.hpp"
#include "sluice/stages/sources/pacer.hpp"
#include "sluice/stages/sources/simulation.hpp"
#include "sluice/stages/sources/stream_labels.hpp"

namespace sluice {
namespace {

struct TypedPulse : DispersedPulse::Settings {
  static constexpr const char* kKeys = "{time, dm, width, snr}";

  Origin origin;

  void declare(Parameters& parameters) {
    parameters.add("time", time, "It is the pulse's start in seconds, at the highest frequency.").required();
    parameters.add("dm", dm, "It is the dispersion measure.").required().at_least(0);
    parameters.add("width", width, "It is the length before smearing.");
    parameters.add("snr", snr, "It is the S/N of the best boxcar.").required().at_least(0);
  }
};

struct TypedTone : DriftingTone::Settings {
  static constexpr const char* kKeys = "{freq, drift, snr}";

  Origin origin;

  void declare(Parameters& parameters) {
    parameters.add("freq", freq, "It is the tone's frequency in the first frame, in MHz.").required();
    parameters.add("drift", drift, "It is in Hz/s.");
    parameters.add("snr", snr, "It is the S/N of the sum along its path.").required().at_least(0);
  }
};

}  // namespace

template <class Record>
  requires std::is_same_v<Record, TypedPulse> || std::is_same_v<Record, TypedTone>
struct Reader<Record> {
  static Record read(const Value& value) {
    auto record = read_record<Record>(value);
    record.origin = value.origin;
    return record;
  }
  static std::string type() { return Record::kKeys; }
};

namespace {

class SimulateSource final : public Source {
 public:
  void declare(Parameters& parameters) override {
    parameters.add("dtype", dtype_, "The sample type. Integers are rounded and saturate.");
    parameters.add("shape", shape_, "The shape of one frame. By default a single series.");
    parameters.add("complex", complex_, "Makes noise in a real and an imaginary part. Signals go into the real.");
    parameters.add("frames", frames_, "How many frames to make. By default it never ends.");
    parameters.add("rate", rate_, "Paces the frames in real time, as a live stream.");
    parameters.add("seed", settings_.seed, "The same seed gives the same samples.");
    parameters.add("baseline", settings_.baseline, "The mean of the Gaussian noise, in counts.");
    parameters.add("noise", settings_.noise, "Its standard deviation.").at_least(0);
    parameters.add("inject", settings_.inject,
                   "`jets`: Gaussian blobs on the last two axes. `pulses`: a step and an exponential decay, along "
                   "`sample` or else `time`.");
    parameters.add("probability", settings_.probability, "The chance that a frame gets a signal.").between(0, 1);
    parameters.add("amplitude", settings_.amplitude, "A jet's total or a pulse's height, in counts.");
    parameters
        .add("channels", settings_.channels,
             "The channels that each pulse lands on at once: its own and the next, going round after the last.")
        .at_least(1);
    parameters.add("width", settings_.width, "A jet's standard deviation or a pulse's decay time, in samples.")
        .between(0.01, 1e6);
    parameters.add("dispersed", pulses_,
                   "Dispersed pulses on a [time, freq] stream. `time` is in seconds, and a bare `width` in samples.");
    parameters.add("tones", tones_, "Drifting tones on a [time, freq] stream, in MHz and Hz/s.");
    parameters.add("truth", truth_path_,
                   "A file for the jets or pulses of `inject`, written as candidates of a stage `truth`.");
    parameters.add("pool", pool_frames_, "Makes this many frames once, and lends them in a loop at no cost.")
        .at_least(1);
    labels_.declare(parameters);
  }

  std::optional<SourceInfo> plan(Checker& check) override {
    if (!check.faulty("inject") && settings_.inject == Signal::none) {
      for (const char* key : {"probability", "amplitude", "width", "channels"}) {
        if (check.given(key)) check.warn(key, std::string(key) + " has no effect without 'inject'");
      }
    }
    if (!truth_path_.empty()) check.writes("truth", truth_path_);
    if (check.faulty("dtype") || check.faulty("shape") || !check.attempt("shape", [&] {
          stream_ = StreamInfo::of_shape(dtype_, shape_, frames_.value_or(kUnbounded));
        })) {
      return std::nullopt;
    }
    stream_.complex = complex_;
    if (settings_.inject == Signal::jets && shape_.size() < 2)
      check.refuse("inject", "jets need a shape of two axes, as in [78, 64]");
    if (!labels_.apply(stream_, check)) return std::nullopt;
    settings_.dispersed = plan_signals<DispersedPulse>("dispersed", pulses_, check);
    settings_.tones = plan_signals<DriftingTone>("tones", tones_, check);
    if (!std::ranges::all_of(settings_.dispersed,
                             [&](const auto& pulse) { return pulse.touches(0, distinct().frames()); }))
      check.warn("dispersed", "a dispersed pulse lies outside the stream; its 'time' is in seconds");
    stream_.noise.deviation = deviation_about_zero();
    if (stream_.time_bandwidth()) stream_.noise.powers = Noise::kGaussian;  // even where the axes are those of spectra
    return SourceInfo{stream_,
                      "simulate",
                      rate_.has_value(),
                      saturating_mul(pool_frames_.value_or(0), stream_.frame_bytes()),
                      false,
                      rate_ ? std::optional(rate_->hertz) : std::nullopt,
                      OnOverload::hold,
                      can_be_read_again()};
  }

  u64 preview(std::span<std::byte> frames) override {
    std::vector<Injection> unused;
    Simulation(stream_, settings_).generate(frames, unused);
    return frames.size() / stream_.frame_bytes();
  }

  void open(Device& consumer) override {
    if (!truth_path_.empty()) truth_file_ = std::make_unique<ResultFile>(truth_path_, truth_claim());
    truth_lines_ = JsonLines({{"truth", stream_.axes, {{"amplitude", true}}}});
    simulation_ = std::make_unique<Simulation>(stream_, settings_);
    if (!pool_frames_) return;
    const u64 bytes = *pool_frames_ * stream_.frame_bytes();
    pool_ = consumer.allocate_shared(bytes);
    simulation_->generate({pool_.get(), bytes}, injections_);
  }

  void produce(BlockWriter& writer) override {
    writer_ = &writer;
    if (truth_file_) truth_file_->begin();
    ThreadPool helpers(pool_frames_ ? 1 : writer.limits().threads, Wait::sleep);
    Pacer pacer(rate_, writer);
    while (writer.next_frame() < stream_.frames() && !writer.stopping()) {
      if (const u64 covered = std::min(writer.frames_covered(), stream_.frames() - writer.next_frame());
          covered != 0 && can_be_read_again()) {
        simulation_->pass_over(covered);
        writer.pass_over_covered(covered);
        continue;
      }
      const u64 wanted = std::min({pacer.frames_due(), stream_.frames() - writer.next_frame(), writer.block_frames()});
      if (wanted == 0) continue;
      pool_frames_ ? lend(wanted, *pool_frames_, pacer, writer) : generate(wanted, pacer, helpers, writer);
    }
    if (truth_file_) truth_file_->close();
  }

 private:
  // A paced run adds to its truth, as it does to its candidates.
  [[nodiscard]] ResultClaim truth_claim() const {
    return {.kind = {"a simulation's truth", R"(\{"stage":"truth")", /*may_be_unique=*/true},
            .overwrite = overwrites,
            .earlier = rate_ ? Earlier::continued : Earlier::replaced,
            .can_be_made_again = !rate_,
            .is_stopping = [this] { return writer_->stopping(); }};
  }

  [[nodiscard]] bool can_be_read_again() const { return !rate_ && !pool_frames_ && truth_path_.empty(); }

  // The frames that are made, which a pool then repeats.
  [[nodiscard]] StreamInfo distinct() const {
    StreamInfo made = stream_;
    made.axes[0].length = std::min(made.frames(), pool_frames_.value_or(kUnbounded));
    return made;
  }

  template <class Made, class Record>
  std::vector<Made> plan_signals(const std::string& key, const std::vector<Record>& records, Checker& check) const {
    std::vector<Made> signals;
    for (const Record& record : records) {
      try {
        signals.emplace_back(record, distinct(), settings_.noise);
      } catch (const InputError& error) {
        check.refuse(key, InputError(record.origin, error.what()));
        break;
      }
    }
    return signals;
  }

  // Nothing, if the mean is not 0 or the sample type leaves the noise far from Gaussian.
  [[nodiscard]] std::optional<double> deviation_about_zero() const {
    constexpr double kUnclippedDeviations = 8;
    constexpr double kRoundingVariance = 1.0 / 12;
    const double noise = settings_.noise;
    if (settings_.baseline != 0 || noise == 0 || complex_) return std::nullopt;
    if (is_float(dtype_)) return noise;
    const double range = std::ldexp(0.5, 8 * static_cast<int>(size_of(dtype_)));
    if (!is_signed(dtype_) || noise < 1 || kUnclippedDeviations * noise > range) return std::nullopt;
    return std::sqrt((noise * noise) + kRoundingVariance);
  }

  void generate(u64 wanted, Pacer& pacer, Crew& helpers, BlockWriter& writer) {
    const std::span<std::byte> room = writer.room();
    const u64 frames = std::min(wanted, room.size() / stream_.frame_bytes());
    injections_.clear();
    simulation_->generate(room.first(frames * stream_.frame_bytes()), injections_, helpers);
    writer.wrote(frames, pacer.arrival());
    write_truth(injections_, 0);
  }

  void lend(u64 wanted, u64 pool_frames, Pacer& pacer, BlockWriter& writer) {
    const u64 offset = writer.next_frame() % pool_frames;
    const u64 lap_start = writer.next_frame() - offset;
    const u64 frames = std::min(wanted, pool_frames - offset);
    writer.lend(pool_.get() + (offset * stream_.frame_bytes()), frames, pacer.arrival());
    write_truth({std::ranges::lower_bound(injections_, offset, {}, &Injection::frame),
                 std::ranges::lower_bound(injections_, offset + frames, {}, &Injection::frame)},
                lap_start);
  }

  void write_truth(std::span<const Injection> injections, u64 frame_offset) {
    if (!truth_file_) return;
    const Number amplitude = number(settings_.amplitude);
    std::string text;
    for (const Injection& injection : injections) {
      truth_lines_.append(text, {.frame = injection.frame + frame_offset, .cell = injection.cell}, {&amplitude, 1});
    }
    truth_file_->write_lines(text);
  }

  SampleType dtype_ = SampleType::float32;
  std::vector<u64> shape_;
  bool complex_ = false;
  std::optional<u64> frames_;
  std::optional<Rate> rate_;
  SimulationSettings settings_;
  std::vector<TypedPulse> pulses_;
  std::vector<TypedTone> tones_;
  std::filesystem::path truth_path_;
  std::optional<u64> pool_frames_;
  StreamLabels labels_;

  StreamInfo stream_;
  std::unique_ptr<Simulation> simulation_;
  const BlockWriter* writer_ = nullptr;  // during produce()
  std::unique_ptr<ResultFile> truth_file_;
  JsonLines truth_lines_;
  Memory pool_ = no_memory();
  std::vector<Injection> injections_;  // of the latest frames, or of the whole pool
};

const Registration<SimulateSource> kRegistration(
    "simulate", "Makes seeded noise with jets, pulses, dispersed pulses or drifting tones.");

}  // namespace
}  // namespace sluice
