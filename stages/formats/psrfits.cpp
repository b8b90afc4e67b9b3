// PSRFITS in search mode. CFITSIO reads the headers and the small columns; samples are read straight from the file.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "sluice/kernels/widen/widen.hpp"
#include "sluice/stages/formats/packed_frames.hpp"
#include "sluice/stages/formats/stretches.hpp"
#include "sluice/stages/formats/telescope.hpp"

#ifdef SLUICE_WITH_CFITSIO
#include <fitsio.h>
#endif

namespace sluice {
namespace {

Evidence recognise_fits(const InputFile& file) {
  return file.head(9) == "SIMPLE  =" ? Evidence::signature : Evidence::none;
}

#ifdef SLUICE_WITH_CFITSIO

// A file's SUBINT table.
class SubintTable {
 public:
  struct Column {
    int number = 0;
    int type = 0;
    u64 values = 0;
    u64 bytes = 0;
    u64 offset = 0;  // in a row
  };

  explicit SubintTable(const InputFile& file) {
    if (recognise_fits(file) == Evidence::none) throw InputError("it does not begin as a FITS file does");
    fitsfile* opened = nullptr;
    // An absolute path, as CFITSIO gives some names at the start of one meanings of its own.
    call("open it", fits_open_diskfile, &opened, std::filesystem::absolute(file.path()).c_str(), READONLY);
    fits_.reset(opened);
    primary = read_header();
    std::string name = "SUBINT";
    call("find the SUBINT table that PSRFITS has", fits_movnam_hdu, opened, BINARY_TBL, name.data(), 0);
    keys = read_header();
    LONGLONG start = 0;
    call("find its samples", fits_get_hduaddrll, opened, nullptr, &start, nullptr);
    start_ = start;
    row_bytes_ = keys.count("NAXIS1");
    whole_rows = std::min(keys.count("NAXIS2", {}, 0), (file.size() - std::min(start_, file.size())) / row_bytes_);
  }

  [[nodiscard]] std::optional<Column> column(std::string name) const {
    Column found;
    int status = 0;
    if (fits_get_colnum(fits_.get(), CASEINSEN, name.data(), &found.number, &status) != 0) return std::nullopt;
    LONGLONG repeat = 0;
    LONGLONG width = 0;
    call("read its columns", fits_get_coltypell, fits_.get(), found.number, &found.type, &repeat, &width);
    if (found.type < 0) throw InputError(fmt::format("its {} column has a variable length", name));
    found.values = repeat;
    found.bytes = found.type == TBIT ? ceil_div(repeat, 8) : saturating_mul(repeat, width);
    found.offset = fits_->Fptr->tableptr[found.number - 1].tbcol;
    if (saturating_add(found.offset, found.bytes) > row_bytes_)
      throw InputError(fmt::format("its {} column overruns a row", name));
    return found;
  }

  template <class Real>
  void read(const Column& column, u64 row, std::vector<Real>& values) const {
    values.resize(column.values);
    call("read a row", fits_read_col, fits_.get(), std::is_same_v<Real, float> ? TFLOAT : TDOUBLE, column.number,
         static_cast<LONGLONG>(row) + 1, 1, static_cast<LONGLONG>(values.size()), nullptr, values.data(), nullptr);
  }

  [[nodiscard]] u64 offset_of(const Column& column, u64 row) const {
    return start_ + (row * row_bytes_) + column.offset;
  }

  Header primary;
  Header keys;
  u64 whole_rows = 0;

 private:
  struct Closer {
    void operator()(fitsfile* fits) const {
      int status = 0;
      fits_close_file(fits, &status);
    }
  };

  template <class Function, class... Arguments>
  static void call(std::string_view aim, Function function, Arguments... arguments) {
    int status = 0;
    if (function(arguments..., &status) == 0) return;
    std::array<char, FLEN_STATUS> cause{};
    fits_get_errstatus(status, cause.data());
    throw InputError(fmt::format("CFITSIO cannot {}: {}", aim, cause.data()));
  }

  [[nodiscard]] Header read_header() const {
    int cards = 0;
    call("read a header", fits_get_hdrspace, fits_.get(), &cards, nullptr);
    Header header;
    std::array<char, FLEN_CARD> card{};
    for (int index = 1; index <= cards; ++index) {
      call("read a header", fits_read_record, fits_.get(), index, card.data());
      header.set_card(card.data());
    }
    return header;
  }

  std::unique_ptr<fitsfile, Closer> fits_;
  u64 start_ = 0;
  u64 row_bytes_ = 0;
};

class PsrfitsFrames final : public Stretches {
 public:
  PsrfitsFrames(std::unique_ptr<InputFile> file, const FormatOptions& options)
      : file_(std::move(file)), table_(*file_), scaled_(options.scaled) {
    const std::string mode = table_.primary.text("OBS_MODE");
    if (mode != "SEARCH" && mode != "SRCH")
      throw InputError(fmt::format("its OBS_MODE is '{}'; only SEARCH holds a stream", mode));
    describe_stored();
    place_rows();
    stream = stored_;
    if (scaled_) {
      stream.type = SampleType::float32;
      stream.packing.reset();
      zero_ = static_cast<float>(std::abs(table_.keys.number("ZERO_OFF", 0)));
      scales_.find(table_, "DAT_SCL", stream);
      offsets_.find(table_, "DAT_OFFS", stream);
      weights_.find(table_, "DAT_WTS", stream);
    }
  }

 private:
  // A column with a value for each channel, or for each of every plane.
  struct Factors {
    float if_absent;
    std::optional<SubintTable::Column> column;
    std::vector<float> values;  // for each cell

    void find(const SubintTable& table, const char* name, const StreamInfo& stream) {
      column = table.column(name);
      if (column && column->values != stream.cells() && column->values != stream.axes.back().length)
        throw InputError(
            fmt::format("its {} has {} values, which does not suit {}", name, column->values, stream.describe()));
    }

    void load(const SubintTable& table, u64 row, u64 cells) {
      values.assign(1, if_absent);
      if (column) table.read(*column, row, values);
      for (const u64 period = values.size(); values.size() < cells;) values.push_back(values[values.size() - period]);
    }
  };

  [[nodiscard]] std::optional<Coordinate> frequencies(u64 channels) const {
    const std::optional<SubintTable::Column> column = table_.column("DAT_FREQ");
    if (column && column->values == channels && table_.whole_rows > 0) {
      std::vector<double> listed;
      table_.read(*column, 0, listed);
      if (listed.front() != listed.back()) return listed_megahertz(std::move(listed), precision_of(*column));
    }
    const double step = table_.keys.number("CHAN_BW", 0);
    if (step == 0 || !table_.primary.has("OBSFREQ")) return std::nullopt;
    return channel_centres(table_.primary.number("OBSFREQ"), step * static_cast<double>(channels), step);
  }

  static double precision_of(const SubintTable::Column& column) { return column.type == TDOUBLE ? 1e-14 : 1.2e-7; }

  void describe_stored() {
    const Header& keys = table_.keys;
    stored_ = filterbank_stream(keys.count("NPOL"), keys.count("NCHAN"), frequencies(keys.count("NCHAN")));
    const std::optional<SubintTable::Column> data = table_.column("DATA");
    if (!data) throw InputError("its SUBINT table has no DATA column");
    data_ = *data;
    if (keys.number(fmt::format("TZERO{}", data_.number), 0) != 0 ||
        keys.number(fmt::format("TSCAL{}", data_.number), 1) != 1)
      throw InputError("its DATA column has a TZERO or TSCAL, which PSRFITS does not use");
    const u64 bits = keys.one_of("NBITS", {1, 2, 4, 8, 16, 32});
    set_sample_bits(stored_, bits, data_.type == TSHORT || keys.number("SIGNINT", 0) != 0, /*high_first=*/true);
    row_frames_ = keys.count("NSBLK");
    if (stored_.cells() * bits % 8 != 0 || saturating_mul(row_frames_, stored_.frame_bytes()) != data_.bytes) {
      throw InputError(
          fmt::format("its DATA column has {} bytes, which is not NSBLK {} spectra of {}, each in whole bytes",
                      data_.bytes, row_frames_, stored_.describe()));
    }
    set_frame_seconds(stored_, keys.positive("TBIN"));
    keys.copy_to(stored_, {{"pol_type", "POL_TYPE"}});
    table_.primary.copy_to(stored_, {{"source_name", "SRC_NAME"},
                                     {"ra", "RA"},
                                     {"dec", "DEC"},
                                     {"telescope", "TELESCOP"},
                                     {"instrument", "BACKEND"}});
  }

  // The time of each row's centre, or nothing if the writer did not keep it.
  [[nodiscard]] std::vector<double> row_centres(const std::optional<SubintTable::Column>& column) const {
    std::vector<double> centres;
    std::vector<double> cell;
    for (u64 row = 0; column && column->values == 1 && row < table_.whole_rows; ++row) {
      table_.read(*column, row, cell);
      if (!std::isfinite(cell[0]))
        throw InputError(fmt::format("the OFFS_SUB of its row {} is not a finite number", row));
      centres.push_back(cell[0]);
    }
    if (centres.size() > 1 && centres.front() == centres.back()) centres.clear();
    return centres;
  }

  void place_rows() {
    const Header& keys = table_.keys;
    const double period = *stored_.frame_seconds();
    const auto row_length = static_cast<double>(row_frames_);
    const std::optional<SubintTable::Column> column = table_.column("OFFS_SUB");
    const std::vector<double> centres = row_centres(column);
    const double error_seconds = centres.empty() ? 0 : 2 * precision_of(*column) * std::abs(centres.back());
    u64 end = 0;
    for (u64 row = 0; row < table_.whole_rows; ++row, end += row_frames_) {
      const double lost = row == 0 || centres.empty() ? 0 : ((centres[row] - centres[row - 1]) / period) - row_length;
      const double slack = 0.5 + (error_seconds / period);
      if (lost < -std::max(slack, row_length / 2) || lost > 0x1p40)
        throw InputError(fmt::format("its OFFS_SUB goes from {} to {} at row {}", centres[row - 1], centres[row], row));
      // Rows are lost whole, so a jump that is nearly whole rows is exactly that.
      const double whole = std::round(lost / row_length) * row_length;
      if (lost > slack) end += std::llround(std::abs(lost - whole) <= slack ? whole : lost);
      row_firsts_.push_back(end);
    }
    const u64 promised = keys.count("NAXIS2", {}, 0);
    const u64 held = table_.whole_rows * row_frames_;
    const u64 valid = keys.count("NSTOT", held, 0);
    stored_.axes[0].length = valid < held && valid + row_frames_ > held ? end - (held - valid) : end;
    if (table_.whole_rows < promised)
      damage = fmt::format("it is cut off (truncated): it holds {} whole rows of the {} that its header promises",
                           table_.whole_rows, promised);

    // Writers count OFFS_SUB from the observation's start or from the file's, and then NSUBOFFS gives the rest.
    double start = centres.empty() ? 0 : std::max(centres[0] - (row_length * period / 2), 0.0);
    if (start < row_length * period / 2) start += keys.number("NSUBOFFS", 0) * row_length * period;
    stored_.start_mjd = mjd_of_stt(table_.primary);
    if (stored_.start_mjd) *stored_.start_mjd += start / kSecondsPerDay;
    seam.slack_seconds = kMjdSlackSeconds + error_seconds;
  }

  std::optional<Stretch> next_stretch() override {
    if (rows_read_ == row_firsts_.size()) return std::nullopt;
    const u64 row = rows_read_++;
    if (scaled_) {
      for (Factors* factors : {&scales_, &offsets_, &weights_}) factors->load(table_, row, stream.cells());
      // A dead channel's scale can be a NaN.
      for (u64 cell = 0; cell < stream.cells(); ++cell) {
        if (weights_.values[cell] == 0) scales_.values[cell] = offsets_.values[cell] = 0;
      }
    }
    return Stretch{row_firsts_[row], std::min(row_frames_, stream.frames() - row_firsts_[row])};
  }

  void copy(u64 first, u64 frames, std::byte* into) override {
    const u64 bytes = stored_.frame_bytes();
    if (scaled_) raw_.resize(frames * bytes);
    const std::span raw(scaled_ ? raw_.data() : into, frames * bytes);
    file_->read_at(table_.offset_of(data_, rows_read_ - 1) + (first * bytes), raw, *helpers);
    if (size_of(stored_.type) > 1) swap_bytes(raw, size_of(stored_.type));
    if (!scaled_) return;
    const u64 share =
        std::max(ceil_div(frames, helpers->threads()), ceil_div(InputFile::kBytesPerThread, stream.frame_bytes()));
    helpers->for_each(ceil_div(frames, share), [&](u64 part) {
      for (u64 frame = part * share; frame < std::min((part + 1) * share, frames); ++frame)
        scale(raw.data() + (frame * bytes), reinterpret_cast<float*>(into) + (frame * stream.cells()));
    });
  }

  void scale(const std::byte* raw, float* spectrum) const {
    const u64 cells = stream.cells();
    if (const auto& packing = stored_.packing) {
      const Unpack<float> unpack{reinterpret_cast<const std::uint8_t*>(raw), packing->levels.data(), spectrum,
                                 packing->bits, packing->high_first};
      for (u64 cell = 0; cell < cells; ++cell) unpack.run<1>(0, cell);
    } else {
      visit_sample_type(stored_.type, [&]<class T>(T) {
        for (u64 cell = 0; cell < cells; ++cell)
          spectrum[cell] = static_cast<float>(reinterpret_cast<const T*>(raw)[cell]);
      });
    }
    const float zero = zero_;
    for (u64 cell = 0; cell < cells; ++cell)
      spectrum[cell] =
          (((spectrum[cell] - zero) * scales_.values[cell]) + offsets_.values[cell]) * weights_.values[cell];
  }

  std::unique_ptr<InputFile> file_;
  SubintTable table_;
  bool scaled_;
  StreamInfo stored_;
  SubintTable::Column data_;
  u64 row_frames_ = 0;
  std::vector<u64> row_firsts_;
  u64 rows_read_ = 0;

  float zero_ = 0;
  Factors scales_{1};
  Factors offsets_{0};
  Factors weights_{1};
  std::vector<std::byte> raw_;
};

std::unique_ptr<FrameReader> open_psrfits(std::unique_ptr<InputFile> file, const FormatOptions& options) {
  return std::make_unique<PsrfitsFrames>(std::move(file), options);
}

#else

std::unique_ptr<FrameReader> open_psrfits(std::unique_ptr<InputFile> /*file*/, const FormatOptions& /*options*/) {
  throw InputError(
      "this program was built without CFITSIO, which PSRFITS needs. Install libcfitsio-dev and build with "
      "-DSLUICE_CFITSIO=ON");
}

#endif

const FormatRegistration kRegistration({"psrfits", {"scaled"}, recognise_fits, open_psrfits, {".fits", ".sf"}});

}  // namespace
}  // namespace sluice
