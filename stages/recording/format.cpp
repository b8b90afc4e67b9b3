// A recording as an ordinary input: its frames with their numbers and gaps, and nothing of its pipeline.
#include "sluice/stages/formats/format.hpp"
#include "sluice/stages/recording/recorded_hits.hpp"

namespace sluice::recording {
namespace {

class RecordedFrames final : public FrameReader {
 public:
  explicit RecordedFrames(std::unique_ptr<InputFile> file)
      : file_(std::move(file)), player_(file_, [this](const std::string& cause, const std::string& warning) {
          incidents.emplace_back(cause, warning);
        }) {
    end_ = file_.last().end();
    stream = stream_as_input(file_);
    most_frames = file_.size() / stream.frame_bytes();
    observations = file_.observations();
    damage = Player::faults_of(file_);
  }

  u64 read(std::span<std::byte> into, std::vector<FrameLabel>& labels) override {
    if (stream.table) throw InputError("it is a recording of hits, and not of frames");
    while (player_.record() != nullptr && player_.position() <= next_ && !is_at_next_frames()) player_.next_record();
    finished = player_.record() == nullptr;
    if (finished) {
      unusable = player_.damage();
      return 0;
    }
    if (!is_at_next_frames()) {
      jump();
      return 0;
    }
    begun_ = true;
    const u64 frames = player_.read(into, own_labels_, *helpers);
    if (stream.has_labels) own_labels_.resize(frames);
    labels.insert(labels.end(), own_labels_.begin(), own_labels_.end());
    move_to({next_.restarts, next_.frame + frames});
    return frames;
  }

  // Only reading shows a damaged record, and a resumed run has to count those again.
  u64 skip(u64 frames) override {
    if (!others_read_skipped || !begun_ || !is_at_next_frames()) return 0;
    frames = player_.skip(frames);
    move_to({next_.restarts, next_.frame + frames});
    return frames;
  }

 private:
  [[nodiscard]] bool is_at_next_frames() const {
    return player_.record() != nullptr && player_.record()->kind == Kind::frames && player_.position() == next_;
  }

  void jump() {
    const Position to = player_.position();
    gap = to.frame - (to.restarts == next_.restarts ? next_.frame : 0);
    gap_detail = {!begun_ && !player_.damage_could_hold(gap), player_.follows_drop(), to.restarts - next_.restarts};
    move_to(to);
  }

  // Stages plan by the length, which the last record gave.
  void move_to(const Position& position) {
    if (position > end_) throw InputError("its records are out of order: one lies beyond the last");
    next_ = position;
  }

  RecordFile file_;
  Player player_;
  Position next_;
  Position end_;
  bool begun_ = false;
  std::vector<FrameLabel> own_labels_;
};

const FormatRegistration kRegistration({"recording",
                                        {},
                                        [](const InputFile& file) {
                                          return file.head(kSignature.size()) == kSignature ? Evidence::signature
                                                                                            : Evidence::none;
                                        },
                                        [](std::unique_ptr<InputFile> file,
                                           const FormatOptions& /*options*/) -> std::unique_ptr<FrameReader> {
                                          return std::make_unique<RecordedFrames>(std::move(file));
                                        },
                                        {".rec"}});

}  // namespace
}  // namespace sluice::recording
