// What a file format gives the file source: how its files are recognised, and a reader of their frames.
#pragma once

#include <vector>

#include "sluice/pipeline/settings/mistake.hpp"
#include "sluice/pipeline/stream.hpp"
#include "sluice/stages/io/damage_tally.hpp"
#include "sluice/stages/io/input_file.hpp"

namespace sluice {

class Observations;

// How closely the next file of a series must meet this one.
struct Seam {
  double slack_seconds = 2e-9;             // the precision of the start times
  u64 overlap = 0;                         // frames that it may repeat
  std::vector<std::string> same_metadata;  // the keys in which it must agree
};

// What a recording knows of a gap, beyond its length.
struct GapDetail {
  bool precedes_stream = false;  // the numbering merely begins later
  bool was_dropped = false;
  u64 restarts = 0;  // if there are any, the gap counts from frame 0
};

// Gives a file's frames in the machine's byte order, row-major. Whatever is wrong with the file is an InputError.
class FrameReader : Immovable {
 public:
  virtual ~FrameReader() = default;

  // Fills the start of `into` with whole frames and returns their number, which may be 0 before the end.
  // If frames have labels, appends one for each.
  virtual u64 read(std::span<std::byte> into, std::vector<FrameLabel>& labels) = 0;
  virtual bool wait(Duration /*timeout*/) { return true; }
  // In place of read(): passes over up to this many frames, if it can do so without reading them. Returns how many.
  virtual u64 skip(u64 /*frames*/) { return 0; }
  // For a file opened as growing, once it is finished: whether more has been appended.
  virtual bool grow() { return false; }
  // It will grow no more, so read() should give whatever it was holding back.
  virtual void stop_growing() {}

  StreamInfo stream;             // its length counts the frames lost in gaps too
  u64 most_frames = kUnbounded;  // that it holds, if its length may be far more
  bool finished = false;
  // Set by read(), and cleared by the caller: the frames lost after those that it gave, and what else it met.
  u64 gap = 0;
  GapDetail gap_detail;
  std::vector<std::pair<std::string, std::string>> incidents;  // a cause and a warning
  // What is wrong with a file that can still be read. A pipe's shows only at its end.
  std::string damage;
  DamageTally unusable;                           // complete once it has finished
  std::vector<std::string> doubts;                // what had to be assumed
  std::vector<std::filesystem::path> companions;  // other files that it reads
  Seam seam;
  std::shared_ptr<Observations> observations;  // a recording's, if it has any

  Crew* helpers = &lone_thread();    // for read() to share its work with
  bool others_read_skipped = false;  // and count what is wrong there
};

enum class DecimalMark : std::uint8_t { point, comma };

constexpr auto enum_names(DecimalMark /*tag*/) {
  return std::array<std::string_view, 2>{"point", "comma"};
}

struct FormatOptions {
  std::optional<SampleType> dtype;
  std::optional<std::vector<u64>> shape;
  bool complex = false;
  std::vector<std::string> columns;
  std::string dataset;
  std::optional<bool> is_signed;
  std::string pol_type;
  bool scaled = true;
  std::string order;
  std::optional<double> sample_hertz;
  std::optional<double> tuning_hertz;
  std::vector<u64> threads;
  bool growing = false;             // its length is open, and a part of a frame at its end is no damage yet
  bool real_numbers = false;        // text is read as float64 even if it holds only integers
  bool rows_are_unordered = false;  // so an empty one in a text table shifts nothing
  std::optional<DecimalMark> decimal;
  std::optional<u64> record_length;
  std::vector<u64> channels;
  std::optional<u64> board;
  std::string opening_word;
  // The metadata of the file that it follows in time, if that is of the same format.
  std::map<std::string, std::string> metadata_before;
};

// How far a format's recognition can be trusted.
enum class Evidence : std::uint8_t { none, plausible, signature };

struct FileFormat {
  std::string name;
  std::vector<std::string> option_keys;
  Evidence (*recognise)(const InputFile& file);
  std::unique_ptr<FrameReader> (*open)(std::unique_ptr<InputFile> file, const FormatOptions& options);
  std::vector<std::string> extensions;  // beside its name
};

// One of these at namespace scope adds a format to the file source.
struct FormatRegistration {
  explicit FormatRegistration(FileFormat format);
};

// Whether the source has the settings that would make a file raw, and where from.
enum class RawLayout : std::uint8_t { absent, inherited, typed };

std::vector<std::string> format_names();

// Both throw an InputError.
const FileFormat& find_format(std::string_view name);
const FileFormat& recognise_format(const InputFile& file, RawLayout layout);

}  // namespace sluice
