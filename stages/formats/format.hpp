#pragma once

#include <vector>

#include "sluice/pipeline/settings/mistake.hpp"
#include "sluice/pipeline/stream.hpp"
#include "sluice/stages/io/input_file.hpp"

namespace sluice {

class ThreadPool;

// Gives a file's frames in the machine's byte order, row-major. Whatever is wrong with the file is an InputError.
class FrameReader : Immovable {
 public:
  virtual ~FrameReader() = default;

  // Fills the start of `into` with whole frames and returns their number, which for a pipe may be 0 before the
  // end. If frames have labels, appends one for each.
  virtual u64 read(std::span<std::byte> into, std::vector<FrameLabel>& labels) = 0;
  virtual bool wait(Duration /*timeout*/) { return true; }

  StreamInfo stream;
  bool finished = false;
  // What is wrong with a file that can still be read. A pipe's shows only at its end.
  std::string damage;

  // Threads that read() may share its work with, each given at least this much.
  ThreadPool* helpers = nullptr;
  static constexpr u64 kBytesPerThread = u64{512} << 10U;
};

struct FormatOptions {
  std::optional<SampleType> dtype;
  std::optional<std::vector<u64>> shape;
  std::vector<std::string> columns;
  std::string dataset;
  bool real_numbers = false;  // text is read as float64 even if it holds only integers
};

// How far a format's recognition can be trusted.
enum class Evidence : std::uint8_t { none, plausible, signature };

struct FileFormat {
  std::string name;
  std::vector<std::string> option_keys;
  Evidence (*recognise)(const InputFile& file);
  std::unique_ptr<FrameReader> (*open)(std::unique_ptr<InputFile> file, const FormatOptions& options);
};

// One of these at namespace scope adds a format to the file source.
struct FormatRegistration {
  explicit FormatRegistration(FileFormat format);
};

// Whether the source has the settings that would make a file raw, and where from.
enum class RawLayout : std::uint8_t { absent, inherited, typed };

// Both throw an InputError.
const FileFormat& find_format(std::string_view name);
const FileFormat& recognise_format(const InputFile& file, RawLayout layout);

}  // namespace sluice
