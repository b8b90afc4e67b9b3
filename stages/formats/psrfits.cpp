// PSRFITS in search mode.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "sluice/stages/formats/fits_table.hpp"
#include "sluice/stages/formats/packed_frames.hpp"
#include "sluice/stages/formats/scaled_reader.hpp"
#include "sluice/stages/formats/stretches.hpp"
#include "sluice/stages/formats/telescope.hpp"

namespace sluice {
namespace {

Evidence recognise_fits(const InputFile& file) {
  return begins_as_fits(file) ? Evidence::signature : Evidence::none;
}

class PsrfitsFrames final : public Stretches, public ScaledReader {
 public:
  PsrfitsFrames(std::unique_ptr<InputFile> file, const FormatOptions& options)
      : file_(std::move(file)), table_(*file_, "SUBINT"), scaled_(options.scaled) {
    const std::string mode = table_.primary.text("OBS_MODE");
    if (mode != "SEARCH" && mode != "SRCH")
      throw InputError(fmt::format("its OBS_MODE is '{}'; only SEARCH holds a stream", mode));
    describe_stored();
    place_rows();
    stream = stored_;
    if (scaled_) describe_scaled();
  }

  [[nodiscard]] const RowScales& latest_scales() const override { return row_scales_; }

 private:
  // A column with a value for each channel, or for each of every plane.
  struct Factors {
    double if_absent;
    std::optional<FitsTable::Column> column;

    void find(const FitsTable& table, const char* name, const StreamInfo& stream) {
      column = table.column(name);
      if (column && column->values != stream.cells() && column->values != stream.axes.back().length)
        throw InputError(
            fmt::format("its {} has {} values, which does not suit {}", name, column->values, stream.describe()));
    }

    void load(const FitsTable& table, u64 row, u64 cells, std::vector<float>& values) const {
      const std::vector<double> stored = column ? table.read(*column, row) : std::vector{if_absent};
      values.resize(stored.size());
      std::ranges::transform(stored, values.begin(), [](double value) { return static_cast<float>(value); });
      for (const u64 period = values.size(); values.size() < cells;) values.push_back(values[values.size() - period]);
    }
  };

  std::optional<Coordinate> frequencies(u64 channels) {
    const std::optional<FitsTable::Column> column = table_.column("DAT_FREQ");
    if (column && column->values == channels && table_.whole_rows > 0) {
      std::vector<double> listed = table_.read(*column, 0);
      if (listed.front() != listed.back()) {
        frequencies_ = column;
        return listed_megahertz(std::move(listed), precision_of(*column));
      }
    }
    const double step = table_.keys.number("CHAN_BW", 0);
    if (step == 0 || !table_.primary.has("OBSFREQ")) return std::nullopt;
    return channel_centres(table_.primary.number("OBSFREQ"), step * static_cast<double>(channels), step);
  }

  // A stream has one set of frequencies. Some writers leave them blank after the first row.
  void refuse_if_retuned(u64 row) const {
    if (!frequencies_) return;
    const Coordinate& megahertz = *stored_.axes.back().coordinate;
    FitsTable::Column first_two = *frequencies_;
    first_two.values = 2;
    const std::vector<double> now = table_.read(first_two, row);
    if (now[0] != now[1] && std::abs(now[0] - megahertz.at(0)) > std::abs(megahertz.step) / 2)
      throw InputError(
          fmt::format("its first channel moves from {} to {} MHz at row {}", megahertz.at(0), now[0], row));
  }

  static double precision_of(const FitsTable::Column& column) {
    return column.type == SampleType::float32 ? 1.2e-7 : 1e-14;
  }

  void describe_stored() {
    const Header& keys = table_.keys;
    stored_ = filterbank_stream(keys.count("NPOL"), keys.count("NCHAN"), frequencies(keys.count("NCHAN")));
    const std::optional<FitsTable::Column> data = table_.column("DATA");
    if (!data) throw InputError("its SUBINT table has no DATA column");
    data_ = *data;
    if (data_.zero != 0 || data_.scale != 1)
      throw InputError("its DATA column has a TZERO or TSCAL, which PSRFITS does not use");
    const u64 bits = keys.one_of("NBITS", {1, 2, 4, 8, 16, 32, 64});
    set_sample_bits(stored_, bits, keys.number("SIGNINT", 0) != 0, /*high_first=*/true);
    // A column of bytes may hold samples of any width. Any other column gives them its own type.
    if (data_.type != SampleType::uint8) {
      if (bits != 8 * size_of(data_.type))
        throw InputError(fmt::format("its DATA column holds {}, and its NBITS is {}", name_of(data_.type), bits));
      stored_.type = data_.type;
    }
    row_frames_ = keys.count("NSBLK");
    if (stored_.cells() * bits % 8 != 0 || saturating_mul(row_frames_, stored_.frame_bytes()) != data_.bytes()) {
      throw InputError(
          fmt::format("its DATA column has {} bytes, which is not NSBLK {} spectra of {}, each in whole bytes",
                      data_.bytes(), row_frames_, stored_.describe()));
    }
    set_frame_seconds(stored_, keys.positive("TBIN"));
    keys.copy_to(stored_, {{"pol_type", "POL_TYPE"}});
    table_.primary.copy_to(stored_, {{"source_name", "SRC_NAME"},
                                     {"ra", "RA"},
                                     {"dec", "DEC"},
                                     {"telescope", "TELESCOP"},
                                     {"instrument", "BACKEND"}});
  }

  void describe_scaled() {
    stream.type = SampleType::float32;
    zero_ = static_cast<float>(std::abs(table_.keys.number("ZERO_OFF", 0)));
    scales_.find(table_, "DAT_SCL", stream);
    offsets_.find(table_, "DAT_OFFS", stream);
    weights_.find(table_, "DAT_WTS", stream);
    stream.scaled_row_frames = row_frames_;
    if (stream.packing) return;
    converts_ = size_of(stored_.type) > 2 && stored_.type != SampleType::float32;
    const auto bits = std::min(static_cast<u32>(8 * size_of(stored_.type)), 32U);
    const bool is_signed = stored_.type == SampleType::int8 || stored_.type == SampleType::int16;
    stream.packing = bits == 32 ? Packing{bits, /*high_first=*/true}
                                : (is_signed ? Packing::of_twos_complement : Packing::of_unsigned)(bits, true);
  }

  // The time of a row's centre.
  [[nodiscard]] double centre_of(const FitsTable::Column& column, u64 row) const {
    const std::vector<double> cell = table_.read(column, row);
    if (!std::isfinite(cell[0]))
      throw InputError(fmt::format("the OFFS_SUB of its row {} is not a finite number", row));
    return cell[0];
  }

  // Nothing if the writer did not keep it.
  [[nodiscard]] std::optional<FitsTable::Column> centres_column() const {
    const std::optional<FitsTable::Column> column = table_.column("OFFS_SUB");
    if (!column || column->values != 1 || table_.whole_rows == 0) return std::nullopt;
    const bool stands_still =
        table_.whole_rows > 1 && centre_of(*column, 0) == centre_of(*column, table_.whole_rows - 1);
    return stands_still ? std::nullopt : column;
  }

  // Returns the frames lost in all.
  u64 find_gaps(const FitsTable::Column& centres, double error_seconds) {
    const double period = *stored_.frame_seconds();
    const auto row_length = static_cast<double>(row_frames_);
    const double slack = 0.5 + (error_seconds / period);
    u64 total = 0;
    double centre = centre_of(centres, 0);
    for (u64 row = 1; row < table_.whole_rows; ++row) {
      const double before = std::exchange(centre, centre_of(centres, row));
      const double lost = ((centre - before) / period) - row_length;
      if (lost < -std::max(slack, row_length / 2) || lost > 0x1p40)
        throw InputError(fmt::format("its OFFS_SUB goes from {} to {} at row {}", before, centre, row));
      if (lost <= slack) continue;
      // Rows are lost whole, so a jump that is nearly whole rows is exactly that.
      const double whole = std::round(lost / row_length) * row_length;
      total += lost_before_[row] = std::llround(std::abs(lost - whole) <= slack ? whole : lost);
    }
    return total;
  }

  void place_rows() {
    const Header& keys = table_.keys;
    const double period = *stored_.frame_seconds();
    const auto row_length = static_cast<double>(row_frames_);
    const std::optional<FitsTable::Column> centres = centres_column();
    const double error_seconds =
        centres ? 2 * precision_of(*centres) * std::abs(centre_of(*centres, table_.whole_rows - 1)) : 0;
    const u64 promised = keys.count("NAXIS2", {}, 0);
    const u64 held = table_.whole_rows * row_frames_;
    const u64 end = held + (centres ? find_gaps(*centres, error_seconds) : 0);
    const u64 valid = keys.count("NSTOT", held, 0);
    stored_.axes[0].length = valid < held && valid + row_frames_ > held ? end - (held - valid) : end;
    if (table_.whole_rows < promised)
      damage = fmt::format("it is cut off (truncated): it holds {} whole rows of the {} that its header promises",
                           table_.whole_rows, promised);

    // Writers count OFFS_SUB from the observation's start or from the file's, and then NSUBOFFS gives the rest.
    double start = centres ? std::max(centre_of(*centres, 0) - (row_length * period / 2), 0.0) : 0;
    if (start < row_length * period / 2) start += keys.number("NSUBOFFS", 0) * row_length * period;
    stored_.start_mjd = mjd_of_stt(table_.primary);
    if (stored_.start_mjd) *stored_.start_mjd += start / kSecondsPerDay;
    seam.slack_seconds = kMjdSlackSeconds + error_seconds;
  }

  void load_scales(u64 row) {
    const u64 cells = stream.cells();
    row_scales_.zeros.assign(cells, zero_);
    scales_.load(table_, row, cells, row_scales_.scales);
    offsets_.load(table_, row, cells, row_scales_.offsets);
    weights_.load(table_, row, cells, row_scales_.weights);
    // A dead channel's scale can be a NaN.
    for (u64 cell = 0; cell < cells; ++cell) {
      if (row_scales_.weights[cell] == 0) row_scales_.scales[cell] = row_scales_.offsets[cell] = 0;
    }
  }

  std::optional<Stretch> next_stretch() override {
    if (rows_read_ == table_.whole_rows) return std::nullopt;
    const u64 row = rows_read_++;
    refuse_if_retuned(row);
    if (scaled_) load_scales(row);
    const u64 first = next_frame() + (lost_before_.contains(row) ? lost_before_.at(row) : 0);
    return Stretch{first, std::min(row_frames_, stream.frames() - first)};
  }

  void copy(u64 first, u64 frames, std::byte* into) override {
    const u64 bytes = stored_.frame_bytes();
    if (converts_) unconverted_.resize(frames * bytes);
    const std::span samples(converts_ ? unconverted_.data() : into, frames * bytes);
    file_->read_at(table_.offset_of(data_, rows_read_ - 1) + (first * bytes), samples, *helpers);
    if (size_of(stored_.type) > 1) swap_bytes(samples, size_of(stored_.type));
    if (converts_)
      convert_to_reals(stored_.type, samples.data(),
                       std::span(reinterpret_cast<float*>(into), frames * stream.cells()));
  }

  std::unique_ptr<InputFile> file_;
  FitsTable table_;
  bool scaled_;
  StreamInfo stored_;
  FitsTable::Column data_;
  std::optional<FitsTable::Column> frequencies_;  // if the stream's came from it
  u64 row_frames_ = 0;
  std::map<u64, u64> lost_before_;  // frames, for each row that follows a gap
  u64 rows_read_ = 0;

  bool converts_ = false;  // to float32, the only type of over 16 bits that a device scales
  std::vector<std::byte> unconverted_;
  float zero_ = 0;
  Factors scales_{1};
  Factors offsets_{0};
  Factors weights_{1};
  RowScales row_scales_;
};

std::unique_ptr<FrameReader> open_psrfits(std::unique_ptr<InputFile> file, const FormatOptions& options) {
  return std::make_unique<PsrfitsFrames>(std::move(file), options);
}

const FormatRegistration kRegistration({"psrfits", {"scaled"}, recognise_fits, open_psrfits, {".fits", ".sf"}});

}  // namespace
}  // namespace sluice
