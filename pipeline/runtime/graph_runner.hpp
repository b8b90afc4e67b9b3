#pragma once

#include <deque>

#include "sluice/pipeline/runtime/stage_runner.hpp"

namespace sluice {

// Drives blocks through the stages. Each block in flight has a *lane*; lanes are launched and retired in order.
// A break in the stream takes a lane too, in which detectors search the frames that were waiting for look-ahead.
class GraphRunner {
 public:
  struct Retired {
    Block* block;                                          // null for a break
    std::span<const std::optional<Duration>> stage_times;  // in the plan's order
  };

  GraphRunner(const Plan& plan, Outbox& outbox);
  ~GraphRunner();

  [[nodiscard]] bool idle() const { return retired_ == launched_; }
  [[nodiscard]] bool has_free_lane() const { return launched_ - retired_ < lanes_.size(); }
  [[nodiscard]] bool oldest_is_done() const { return !idle() && lanes_[retired_ % lanes_.size()].done->reached(); }

  // Whether a break must be launched before this block.
  [[nodiscard]] bool breaks_before(const Block& block) const {
    return in_segment_ && (block.restarts || block.first != edges_[0].end);
  }

  void launch(Block& block);
  void launch(const Break& cause);
  // Runs the oldest lane's ordered parts and hands over its candidates.
  Retired retire();

  // These two are for after the run.
  [[nodiscard]] u64 candidates_of(size_t stage) const { return stages_[stage].candidates(); }
  u64 read_nan_count();

 private:
  struct Edge {
    BySide<StreamBuffer> buffers;
    u64 end = 0;  // of the frames written so far
  };

  struct Lane {
    Block* block = nullptr;
    Break::Kind break_kind{};
    std::vector<u64> resumes_at;  // for each edge, after a break
    u64 source_end = 0;
    std::unique_ptr<Event> uploaded;
    std::unique_ptr<Event> done;
  };

  [[nodiscard]] StreamBuffer make_buffer(const PlannedEdge& edge, Side side) const;
  void warm_up();
  void start_segment(u64 first);
  void receive(const Block& block, u64 lane_number);
  void launch_stages(u64 lane_number, bool segment_ends);
  void cross_sides(size_t edge_number, const Window& window, u64 lane_number);
  [[nodiscard]] Queue& last_queue() const;

  const Plan& plan_;
  Outbox& outbox_;
  BySide<std::unique_ptr<Queue>> queues_;
  std::unique_ptr<Queue> uploads_;  // apart from the kernels' queue, so that copies overlap them
  std::vector<Edge> edges_;
  LabelHistory labels_;
  std::deque<StageRunner> stages_;
  std::vector<Lane> lanes_;
  std::vector<std::optional<Duration>> stage_times_;
  Side nan_side_;
  Memory nan_count_;
  u64 launched_ = 0;
  u64 retired_ = 0;
  bool in_segment_ = false;
};

}  // namespace sluice
