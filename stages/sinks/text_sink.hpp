#pragma once

#include <utility>

#include "sluice/pipeline/archive.hpp"
#include "sluice/pipeline/sink.hpp"
#include "sluice/stages/io/checksum.hpp"
#include "sluice/stages/io/output_file.hpp"

namespace sluice {

// Writes a line of a file for each candidate.
class TextSink : public Sink {
 public:
  void declare(Parameters& parameters) override {
    parameters.add("path", path_, "The file to write. `-` is standard output.").required();
  }

  void plan(Checker& check) override {
    if (!path_.empty()) check.writes("path", path_);
  }

  void open(const Catalog& catalog, Control& /*control*/) final {
    file_ = std::make_unique<OutputFile>(path_);
    lay_out(catalog);
  }

  void begin() final {
    if (resumed_size_) return file_->cut_to(*resumed_size_);
    appends_ ? file_->begin_appending_lines() : file_->begin();
    append_start(text_);
  }

  [[nodiscard]] bool can_resume() const final {
    std::error_code unknown;
    return !appends_ && path_ != "-" && !std::filesystem::is_other(path_, unknown);
  }

  void keep(Archive& state) override {
    if (!state.loading()) {
      flush();
      file_->sync();
    }
    u64 size = file_->size();
    u64 ending = checksum_of_ending(size);
    state(size, ending, written_);
    if (!state.loading()) return;
    if (file_->size() < size || checksum_of_ending(size) != ending) {
      throw InputError("'" + path_.string() +
                       "' no longer holds what the checkpointed run wrote. To start afresh, delete the checkpoint");
    }
    resumed_size_ = size;
  }

  void write(const CandidateBatch& batch) final {
    for (const Candidate& candidate : batch.candidates) {
      append(text_, candidate, batch.fields);
      ++buffered_;
      if (text_.size() >= kBufferBytes) flush();
    }
  }

  void idle(u64 /*decided_before*/) final { flush(); }

  void finish(u64 /*decided_before*/) final {
    append_end(text_);
    flush();
  }

  [[nodiscard]] SinkReport report() const final { return {type_, path_, written_}; }

 protected:
  explicit TextSink(std::string type) : type_(std::move(type)) {}

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  void declare_append(Parameters& parameters) {
    parameters.add("append", appends_, "Adds to the file in place of emptying it, as a run that is restarted should.");
  }

  virtual void lay_out(const Catalog& catalog) = 0;
  // `fields` are those of the candidate's batch.
  virtual void append(std::string& out, const Candidate& candidate, std::span<const Number> fields) = 0;
  virtual void append_start(std::string& /*out*/) {}
  virtual void append_end(std::string& /*out*/) {}

 private:
  static constexpr size_t kBufferBytes = size_t{256} << 10U;

  [[nodiscard]] u64 checksum_of_ending(u64 size) const {
    const u64 bytes = std::min<u64>(size, kBufferBytes);
    return checksum(InputFile(path_).text_at(size - bytes, bytes));
  }

  void flush() {
    file_->write(text_);
    text_.clear();
    written_ += std::exchange(buffered_, 0);
  }

  std::string type_;
  std::filesystem::path path_;
  bool appends_ = false;
  std::unique_ptr<OutputFile> file_;
  std::optional<u64> resumed_size_;
  std::string text_;
  u64 buffered_ = 0;
  u64 written_ = 0;
};

}  // namespace sluice
