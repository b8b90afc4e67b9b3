#pragma once

#include <algorithm>

#include "sluice/pipeline/archive.hpp"
#include "sluice/pipeline/stage.hpp"

namespace sluice {

// A stage's name, and where it was typed.
struct NamedInput {
  std::string name;
  std::string key;
  Origin origin;
};

// What a combiner knows of one of its inputs.
struct Feed {
  u32 number = 0;  // the `stage` of its candidates
  Schema schema;
  std::optional<Scale> scale;  // of their `value`
  size_t width_axis = 0;       // that their `width` lies along
  size_t start_axis = 0;       // and their `start`
  u64 span_frames = 1;         // see HoldsCandidates
};

// A sifter with several inputs, which works through frames in order, however late their candidates come.
//
// Its frames are those of one input, the *clock*. take() is given the frame in which a candidate counts, in place
// of `settled_at`, and settle(end) follows all that count before `end`. What it emits is settled at the last frame that
// it depends on, which is at most Description::lookahead after its own.
class Combiner : public Sifter {
 public:
  struct Footing {
    size_t clock = 0;
    std::vector<Axis> frame_axes;  // of its own candidates
  };

  // At least one, and none twice. `usual` is what a stage with one input would read.
  virtual std::vector<NamedInput> inputs(const NamedInput& usual) = 0;

  // Comes before plan(), which is given the clock's schema on the footing's axes. Feeds are in the order of inputs().
  Footing meet(std::vector<Feed> feeds, Checker& check) {
    feeds_ = std::move(feeds);
    Footing footing = find_footing(check);
    check.attempt("patience", [&] {
      patience_ = feeds_[footing.clock].schema.axes[0].samples_reaching(patience_typed_);
      if (patience_ > kMostPatience) throw InputError("it cannot be over 2^40 frames");
    });
    return footing;
  }

  // The most frames that it waits for a candidate that the data keeps open.
  [[nodiscard]] u64 patience() const { return patience_; }
  // The frame of its input at which a candidate counts: its own, or that of its start.
  [[nodiscard]] virtual u64 place_of(const Candidate& candidate, std::span<const Number> /*fields*/) const {
    return candidate.frame;
  }
  // In place of settle(), for frames that did not come, or that some input could not search.
  virtual void pass_over(u64 end, Emitter& out) { settle(end, out); }
  // In place of take(), for a candidate whose frame is already decided.
  void count_late() { late_ += 1; }
  void keep(Archive& state) override { state(late_); }

  // These two are for any thread.
  [[nodiscard]] u64 late() const { return late_.get(); }
  [[nodiscard]] std::map<std::string, double> figures(std::span<const u64> /*tallies*/) const override {
    if (late() == 0) return {};
    return {{"late_candidates", static_cast<double>(late())}};
  }

 protected:
  void declare_patience(Parameters& parameters) {
    parameters.add("patience", patience_typed_,
                   "The most frames to wait for a pulse that is still open. Its candidate is then counted as late.");
  }
  virtual Footing find_footing(Checker& check) = 0;

  [[nodiscard]] const std::vector<Feed>& feeds() const { return feeds_; }
  [[nodiscard]] size_t feed_of(const Candidate& candidate) const {
    return std::ranges::find(feeds_, candidate.stage, &Feed::number) - feeds_.begin();
  }

 private:
  static constexpr u64 kMostPatience = u64{1} << 40U;

  Quantity patience_typed_{65536};
  u64 patience_ = 0;
  std::vector<Feed> feeds_;
  Counter late_;
};

}  // namespace sluice
