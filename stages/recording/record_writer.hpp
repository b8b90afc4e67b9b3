// Writes a recording's file.
#pragma once

#include <deque>

#include "sluice/pipeline/control.hpp"
#include "sluice/pipeline/system/counter.hpp"
#include "sluice/stages/io/result_file.hpp"
#include "sluice/stages/recording/layout.hpp"

namespace sluice::recording {

// Seals records and appends them to the file. After a failed write the file still ends with a whole record, and
// later writes are tried again. Only frames are ever given up, and the run then ends as failed.
class RecordWriter {
 public:
  RecordWriter(const std::filesystem::path& path, bool overwrite, Control& control);

  void begin(const std::string& description);
  // Adds a record of text, which is written before any frames that are added later.
  void add(const Header& header, std::string text, bool changes_settings = false);
  // Whole records of frames, whose headers it completes.
  void write(std::span<std::byte> records);
  // Returns whether nothing is left waiting.
  bool flush();
  void close();

  // For any thread.
  Counter recorded_frames;
  Counter failed_frames;
  Counter bytes;

 private:
  struct Note {
    Header header;
    std::string text;
    bool changes_settings;
  };

  void seal(Header& header, u64 offset) const;
  // Returns how many of them the file took.
  u64 try_write(std::span<const std::byte> data);
  void keep_only(u64 kept, u64 written);

  ResultFile file_;
  Control& control_;
  std::deque<Note> notes_;
  u64 latest_setting_ = 0;
  bool lost_latest_ = false;
  std::string failure_;         // the first
  bool has_loose_end_ = false;  // that could not be cut off, so offsets are no longer known
};

}  // namespace sluice::recording
