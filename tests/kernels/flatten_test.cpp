// The carrier search's cells, against plain loops in long double.
#include "sluice/kernels/carriers/flatten.hpp"

#include <numeric>

#include "tests/support/kernel_case.hpp"

namespace sluice::test {
namespace {

class PlainCells {
 public:
  using Rows = std::vector<Values>;

  PlainCells(Rows spectra, u64 first_channel, u64 coarse_channel) : rows(std::move(spectra)) {
    for (Values& row : rows) row.resize(ceil_to(row.size(), kFlattenBlock), kNan);
    for (u64 channel = 0; channel < rows[0].size(); ++channel)
      leave_out(channel, coarse_channel != 0 && (first_channel + channel) % coarse_channel == coarse_channel / 2);
    measure();
    remove_gains();
    remove_bandpass();
    measure();
    for (u64 frame = 0; frame < rows.size(); ++frame) level(frame);
  }

  Rows rows;

 private:
  static Values numbers_of(Values values) {
    std::erase_if(values, [](Real value) { return std::isnan(value); });
    return values;
  }
  static Real mean(const Values& values) {
    const Values numbers = numbers_of(values);
    return std::accumulate(numbers.begin(), numbers.end(), Real{0}) / static_cast<Real>(numbers.size());
  }
  static Real middle(const Values& values) {
    Values numbers = numbers_of(values);
    std::ranges::sort(numbers);
    return numbers.empty() ? kNan : (numbers[(numbers.size() - 1) / 2] + numbers[numbers.size() / 2]) / 2;
  }
  static Real at(const Values& values, u64 index) { return index < values.size() ? values[index] : kNan; }
  static Values sixteen(const Values& values, u64 group) { return {&values[16 * group], &values[16 * group] + 16}; }

  static Values running_medians(const Values& values, u64 reach, bool stays_centred) {
    return tabulate(1, values.size(), 1, [&](u64, u64 index, u64) {
      Values near;
      for (u64 other = index - reach; other != index + reach + 1; ++other)
        near.push_back(stays_centred && std::isnan(at(values, (2 * index) - other)) ? kNan : at(values, other));
      return std::isnan(values[index]) ? kNan : middle(near);
    });
  }

  static Values over_frames(const Rows& table) {
    return tabulate(1, table[0].size(), 1, [&](u64, u64 tile, u64) {
      return middle(tabulate(1, 16, 1, [&](u64, u64 group, u64) {
        Values own;
        for (u64 frame = table.size() * group / 16; frame < table.size() * (group + 1) / 16; ++frame)
          own.push_back(table[frame][tile]);
        return mean(own);
      }));
    });
  }

  void leave_out(u64 channel, bool is_spike) {
    const Values live =
        numbers_of(tabulate(1, rows.size(), 1, [&](u64, u64 frame, u64) { return rows[frame][channel]; }));
    const bool has_counts =
        std::ranges::all_of(live, [](Real value) { return value == std::round(value) && value < 65536; });
    const bool is_stuck =
        live.size() >= 4 && std::ranges::max(live) == std::ranges::min(live) && (!has_counts || live[0] == 0);
    for (Values& row : rows) {
      if (is_spike || is_stuck || (row[channel] == 0 && !has_counts)) row[channel] = kNan;
    }
  }

  void measure() {
    levels_ = deviations_ = Rows(rows.size(), Values(rows[0].size() / 16, kNan));
    for_each_index(rows.size(), levels_[0].size(), 1, [&](u64 frame, u64 tile, u64) {
      const Values own = numbers_of(sixteen(rows[frame], tile));
      Real squares = 0;
      for (const Real value : own) squares += std::pow(value - mean(own), 2);
      bool repeats = frame != 0;
      for (u64 channel = 16 * tile; repeats && channel < 16 * (tile + 1); ++channel)
        repeats = std::isnan(rows[frame][channel]) || rows[frame][channel] == rows[frame - 1][channel];
      if (own.size() < 4 || squares == 0 || repeats) return;
      levels_[frame][tile] = mean(own);
      deviations_[frame][tile] = std::sqrt(squares / static_cast<Real>(own.size() - 1));
    });
  }

  void remove_gains() {
    const Values usual = over_frames(levels_);
    for (u64 frame = 0; frame < rows.size(); ++frame) {
      const Values ratios =
          tabulate(1, usual.size(), 1, [&](u64, u64 tile, u64) { return levels_[frame][tile] / usual[tile]; });
      const Values gains = running_medians(
          tabulate(1, usual.size() / 16, 1, [&](u64, u64 block, u64) { return middle(sixteen(ratios, block)); }), 3,
          false);
      for (u64 channel = 0; channel < rows[0].size(); ++channel)
        rows[frame][channel] /= std::isnan(ratios[channel / 16]) ? kNan : gains[channel / 256];
      for (u64 tile = 0; tile < usual.size(); ++tile) {
        levels_[frame][tile] /= gains[tile / 16];
        deviations_[frame][tile] /= gains[tile / 16];
      }
    }
  }

  // The channels of a tile that lie before its step.
  [[nodiscard]] u64 step_in(u64 tile, const Values& level, const Values& deviation) const {
    Values votes{0};
    for (u64 channel = 16 * tile; channel < 16 * (tile + 1); ++channel) {
      votes.push_back(votes.back());
      for (const Values& row : rows) {
        const auto distance = [&](u64 side) { return std::abs(row[channel] - level[side]) / deviation[side]; };
        if (!std::isnan(row[channel])) votes.back() += distance(tile - 1) < distance(tile + 1) ? 1 : -1;
      }
    }
    return std::ranges::max_element(votes) - votes.begin();
  }

  void remove_bandpass() {
    const Values level = running_medians(over_frames(levels_), 5, true);
    const Values deviation = running_medians(over_frames(deviations_), 5, false);
    for (u64 tile = 0; tile < level.size(); ++tile) {
      const auto rise = [&](int from, int to) { return at(level, tile + to) - at(level, tile + from); };
      const Real usual = std::fmax(std::fmax(std::abs(rise(-3, -1)), std::abs(rise(1, 3))), 0);
      const bool has_step =
          std::abs(rise(-1, 1)) > (3 * usual) + (0.75 * std::fmin(at(deviation, tile - 1), at(deviation, tile + 1)));
      const u64 step = has_step ? step_in(tile, level, deviation) : 0;
      const Real left = std::isnan(rise(-1, 0)) ? rise(1, 2) : rise(-1, 0);
      const Real right = std::isnan(rise(0, 1)) ? rise(-2, -1) : rise(0, 1);
      const Real slope =
          !has_step && left * right > 0 ? std::copysign(std::min(std::abs(left), std::abs(right)), left) / 16 : 0;
      for_each_index(rows.size(), 16, 1, [&](u64 frame, u64 place, u64) {
        const u64 side = !has_step ? tile : place < step ? tile - 1 : tile + 1;
        Real& cell = rows[frame][(16 * tile) + place];
        cell = (cell - level[side] - (slope * (static_cast<Real>(place) - 7.5))) / deviation[side];
      });
    }
  }

  void level(u64 frame) {
    Values level;
    Values deviation;
    for (u64 block = 0; block < levels_[0].size() / 16; ++block) {
      const Values levels = sixteen(levels_[frame], block);
      const Values deviations = sixteen(deviations_[frame], block);
      Values quiet;
      Values variances;
      for (u64 tile = 0; tile < 16; ++tile) {
        if (std::abs(levels[tile] - middle(levels)) > middle(deviations) || deviations[tile] > 3 * middle(deviations))
          continue;
        quiet.push_back(levels[tile]);
        variances.push_back(deviations[tile] * deviations[tile]);
      }
      level.push_back(std::isnan(mean(quiet)) ? middle(levels) : mean(quiet));
      deviation.push_back(std::isnan(mean(quiet)) ? middle(deviations) : std::sqrt(mean(variances)));
    }
    level = running_medians(level, 3, false);
    deviation = running_medians(deviation, 3, false);
    for (u64 channel = 0; channel < rows[0].size(); ++channel)
      rows[frame][channel] = (rows[frame][channel] - level[channel / 256]) / deviation[channel / 256];
  }

  Rows levels_;  // of each frame's tiles
  Rows deviations_;
};

// Powers on a slope, with steps in gain along both axes, a blank stretch, a stuck channel and a frame that repeats.
PlainCells::Rows dirty_spectra(KernelCase& test, SampleType type, u64 frames, u64 channels) {
  const u64 step = test.between(0, channels);
  const u64 blank = test.between(0, channels);
  const u64 stuck = test.between(0, channels);
  const u64 louder = test.between(0, 2 * frames);
  const Real filling = is_float(type) && test.one_in(2) ? kNan : 0;
  PlainCells::Rows rows(frames, Values(channels));
  for_each_index(frames, channels, 1, [&](u64 frame, u64 channel, u64) {
    const u64 counts = (3000 + channel + test.between(0, 999)) * (channel < step ? 1 : 3) * (frame < louder ? 1 : 2);
    const Real fraction = is_float(type) ? 0.5 : 0;
    rows[frame][channel] =
        channel - blank < 70 ? filling : fraction + static_cast<Real>(channel == stuck ? 4000 : counts);
  });
  if (const u64 frame = test.between(1, 2 * frames); frame < frames) rows[frame] = rows[frame - 1];
  return rows;
}

TEST_P(Kernel, FlattenedSpectra) {
  for_cases(
      [](KernelCase& test) {
        const u64 span = test.between(1, 40);
        const u64 frames = test.one_in(3) ? test.between(1, span) : span;
        const u64 channels = test.between(30, 2200);
        const SampleType type = test.one_in(3) ? SampleType::uint16 : test.float_type();
        PlainCells::Rows rows = dirty_spectra(test, type, frames, channels);
        const Values samples = tabulate(frames, channels + 3, 1, [&](u64 frame, u64 channel, u64) {
          return channel < channels ? rows[frame][channel] : 1;
        });
        const Spectra spectra{
            test.upload(type, samples).samples(),     channels + 3, frames, channels, test.between(0, 999),
            test.one_in(2) ? 0 : test.between(2, 500)};
        CarrierCells cells{nullptr, CarrierCells::pitch_for(channels), span, channels};
        const DeviceArray output = test.output(SampleType::float32, cells.size());
        cells.values = output.as<float>();
        flatten(test.queue(), spectra, cells, test.scratch(flatten_scratch_bytes(span, channels)));

        rows.resize(span, Values(channels, kNan));
        const PlainCells plain(rows, spectra.first_channel, spectra.coarse_channel);
        const Values made = test.download(output);
        const auto made_from = [&](u64 first, u64 count) {
          return tabulate(count, channels, 1,
                          [&](u64 row, u64 channel, u64) { return made[((first + row) * cells.pitch) + channel]; });
        };
        test.expect(
            made_from(0, span),
            tabulate(span, channels, 1, [&](u64 frame, u64 channel, u64) { return plain.rows[frame][channel]; }), 1e-4);
        test.expect(made_from(span, 1), tabulate(1, channels, 1, [&](u64, u64 channel, u64) {
                      return static_cast<Real>(std::ranges::count_if(
                          plain.rows, [&](const Values& row) { return !std::isnan(row[channel]); }));
                    }));
      },
      6);
}

}  // namespace
}  // namespace sluice::test
