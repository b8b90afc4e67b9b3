// The collector of a source that only it can read. It deals the blocks out, on the executor's thread.
#pragma once

#include "sluice/tools/farm/recent_steps.hpp"
#include "sluice/tools/farm/shared_collector.hpp"

namespace sluice::farm {

class Dealer final : public SharedCollector {
 public:
  explicit Dealer(const CollectorContext& context)
      : SharedCollector(context),
        document_(plan().document),
        recent_(context.overlap.value_or(0), plan().source_info.stream.frame_bytes()) {
    for (const RankReport& rank : context.ranks.report().ranks)
      loads_.push_back({.is_used = rank.state != RankState::unused});
  }

  [[nodiscard]] bool has_free_lane() override {
    read_messages();
    if (is_crowded()) return false;
    if (previous_ && must_stay()) return loads_[*previous_].has_room();
    return std::ranges::any_of(loads_, &RankLoad::has_room);
  }

  [[nodiscard]] bool oldest_is_done() override {
    read_messages();
    return !tickets_.empty() && (tickets_.front().answer || tickets_.front().is_lost);
  }

  // Blocks stay with one rank for an overlap after a change, since another would redo that overlap with the new values.
  void note(const Change& change) override {
    if (change.kind != Change::Kind::set) return;
    context().transport.send_to_all(Subject::change,
                                    pack(SettingsChange{std::exchange(document_, *change.pipeline), *change.pipeline}));
    frames_to_stay_ = context().overlap.value_or(0);
  }

 private:
  struct Ticket {
    u64 rank;
    std::optional<DealAnswer> answer{};
    bool is_lost = false;
  };

  struct RankLoad {
    std::deque<Ticket*> tickets;  // unanswered; null once given up
    Clock::time_point heard_at;
    Clock::time_point moved_at;
    bool is_used = true;
    bool is_silent = false;

    // A rank may have one block to search, and one on its way.
    [[nodiscard]] bool has_room() const { return is_used && !is_silent && tickets.size() < 2; }
  };

  // Slots come back in order. With the other half kept for blocks to fill up in, a slow answer does not lose frames.
  [[nodiscard]] bool is_crowded() const { return tickets_.size() >= plan().slots / 2; }
  [[nodiscard]] bool must_stay() const { return !context().overlap || frames_to_stay_ != 0; }

  [[nodiscard]] u64 choose_rank(const Step& step) const {
    const bool is_small = step.kind != Step::Kind::frames || step.frames < context().overlap;
    if (previous_ && loads_[*previous_].has_room() && (must_stay() || is_small)) return *previous_;
    std::optional<u64> best;
    for (u64 turn = 0; turn < loads_.size(); ++turn) {
      const u64 rank = ((previous_ ? *previous_ + 1 : 0) + turn) % loads_.size();
      if (loads_[rank].has_room() && (!best || loads_[rank].tickets.size() < loads_[*best].tickets.size())) best = rank;
    }
    return best.value();
  }

  void hand_out(const Task& task) override {
    const u64 rank = choose_rank(task.step);
    Deal deal{.follows_on = previous_ == rank, .own = {task.step}, .cause = task.cause};
    if (task.block != nullptr) {
      deal.own.samples = {task.block->samples, task.step.frames * plan().source_info.stream.frame_bytes()};
      deal.own.scales = task.block->scales;
    }
    if (!deal.follows_on) deal.overlap = recent_.steps();
    context().transport.send(rank, Subject::deal, pack(deal));
    recent_.add(deal.own);
    previous_ = rank;
    frames_to_stay_ = saturating_sub(frames_to_stay_, task.step.frames);

    RankLoad& load = loads_[rank];
    if (load.tickets.empty()) load.heard_at = load.moved_at = Clock::now();
    load.tickets.push_back(&tickets_.emplace_back(Ticket{rank}));
  }

  void read_messages() {
    for (const Message& message : context().transport.for_collector().take_all()) {
      RankLoad& load = loads_[message.rank];
      load.heard_at = Clock::now();
      if (message.subject != Subject::stalled) load.moved_at = load.heard_at;
      if (message.subject != Subject::deal_answer) continue;
      auto answer = unpack<DealAnswer>(message.body);
      Ticket* ticket = load.tickets.empty() ? nullptr : load.tickets.front();
      if (answer.failure && ticket == nullptr) answer.failure->raise(about_rank(message.rank));
      if (ticket != nullptr) ticket->answer = std::move(answer);
      load.tickets.pop_front();
      if (!load.tickets.empty()) continue;
      load.is_silent = false;
      context().ranks.set_state(message.rank, RankState::working, "is back");
    }
    for (u64 rank = 0; rank < loads_.size(); ++rank) {
      if (is_overdue(loads_[rank])) give_up_on(rank);
    }
  }

  [[nodiscard]] bool is_overdue(const RankLoad& load) const {
    constexpr Duration kLongestSilence = 10 * kProgressPeriod;
    if (load.is_silent || load.tickets.empty()) return false;
    const Clock::time_point now = Clock::now();
    const bool costs_others_frames = is_crowded() && plan().source_info.on_overload != OnOverload::hold;
    return now - load.moved_at > plan().farm.wait || (costs_others_frames && now - load.heard_at > kLongestSilence);
  }

  void give_up_on(u64 rank) {
    const auto can_take_over = [&](const RankLoad& other) {
      return &other != &loads_[rank] && other.is_used && !other.is_silent;
    };
    if ((!plan().source_info.live && !context().control.stopping()) || std::ranges::none_of(loads_, can_take_over))
      return context().ranks.set_state(rank, RankState::silent, "is silent; the output waits for it");
    loads_[rank].is_silent = true;
    for (Ticket*& ticket : loads_[rank].tickets) std::exchange(ticket, nullptr)->is_lost = true;
    if (previous_ == rank) previous_.reset();
    context().ranks.set_state(rank, RankState::silent, "is silent; its frames are counted as lost, and the rest go on");
  }

  std::optional<PartialResults> take_results(const Task& task) override {
    Ticket ticket = std::move(tickets_.front());
    tickets_.pop_front();
    if (!ticket.answer) {
      context().ranks.edit(ticket.rank, [&](RankReport& rank) {
        const u64 frames = task.block != nullptr ? task.step.frames : 0;
        rank.frames.offered += frames;
        rank.frames.silent += frames;
      });
      return std::nullopt;
    }
    if (ticket.answer->failure) ticket.answer->failure->raise(about_rank(ticket.rank));
    context().ranks.add_work(ticket.rank, ticket.answer->work);
    return std::move(ticket.answer->results);
  }

  Value document_;
  RecentSteps recent_;
  std::vector<RankLoad> loads_;
  std::deque<Ticket> tickets_;   // one for each lane
  std::optional<u64> previous_;  // the rank that had the latest step
  u64 frames_to_stay_ = 0;       // that must still go to that rank
};

}  // namespace sluice::farm
