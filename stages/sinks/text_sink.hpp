#pragma once

#include <utility>

#include "sluice/pipeline/archive.hpp"
#include "sluice/pipeline/sink.hpp"
#include "sluice/pipeline/writes_files.hpp"
#include "sluice/stages/io/checksum.hpp"
#include "sluice/stages/io/result_file.hpp"

namespace sluice {

// Writes a line of a file for each candidate.
class TextSink : public Sink, public WritesFiles {
 public:
  void declare(Parameters& parameters) override {
    parameters.add("path", path_, "The file to write. `-` is standard output.").required();
  }

  void plan(Checker& check) override {
    if (!path_.empty()) check.writes("path", path_);
  }

  void open(const Catalog& catalog, Control& control) final {
    file_ = std::make_unique<ResultFile>(path_, claim_for(control));
    lay_out(catalog);
  }

  void begin() final {
    if (resumed_size_) return file_->cut_to(*resumed_size_);
    file_->begin(header());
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
      row_ends_.push_back(text_.size());
      if (text_.size() >= kBufferBytes) flush();
    }
  }

  void idle(u64 /*decided_before*/) final { flush(); }

  void finish(u64 /*decided_before*/) final {
    append_end(text_);
    flush();
    file_->close();
  }

  [[nodiscard]] SinkReport report() const final { return {type_, path_, written_}; }

 protected:
  explicit TextSink(std::string type) : type_(std::move(type)) {}

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  void declare_append(Parameters& parameters) {
    parameters.add("append", appends_,
                   "Adds to the file whatever the source is, even beside other runs. A live run adds to it anyway.");
  }

  [[nodiscard]] virtual ResultKind kind() const = 0;
  // False if readers would take one run's rows with what another's header says of it.
  [[nodiscard]] virtual bool can_be_continued() const { return true; }
  virtual void lay_out(const Catalog& catalog) = 0;
  // `fields` are those of the candidate's batch.
  virtual void append(std::string& out, const Candidate& candidate, std::span<const Number> fields) = 0;
  [[nodiscard]] virtual std::string header() const { return ""; }
  virtual void append_end(std::string& /*out*/) {}

 private:
  static constexpr size_t kBufferBytes = size_t{256} << 10U;

  [[nodiscard]] u64 checksum_of_ending(u64 size) const {
    const u64 bytes = std::min<u64>(size, kBufferBytes);
    return checksum(InputFile(path_).text_at(size - bytes, bytes));
  }

  [[nodiscard]] ResultClaim claim_for(Control& control) const {
    constexpr ResultKind kAnyText{"text", R"([^\x00]*$)"};
    ResultClaim claim{.kind = appends_ ? kAnyText : kind(),
                      .overwrite = overwrites,
                      .can_be_made_again = !appends_ && !control.is_live(),
                      .warn = [&control](const std::string& message) { control.warn(message); },
                      .is_stopping = [&control] { return control.stop_requested(); }};
    if (control.is_live()) claim.earlier = can_be_continued() ? Earlier::continued : Earlier::set_aside;
    if (appends_) claim.earlier = Earlier::shared;
    return claim;
  }

  void flush() {
    try {
      file_->write_lines(text_);
    } catch (const WriteError& error) {
      written_ += static_cast<u64>(std::ranges::upper_bound(row_ends_, error.written) - row_ends_.begin());
      file_.reset();  // the sink gets no further call, and its lock must not outlast the run
      throw;
    }
    written_ += row_ends_.size();
    row_ends_.clear();
    text_.clear();
  }

  std::string type_;
  std::filesystem::path path_;
  bool appends_ = false;
  std::unique_ptr<ResultFile> file_;
  std::optional<u64> resumed_size_;
  std::string text_;
  std::vector<u64> row_ends_;  // in text_
  u64 written_ = 0;
};

}  // namespace sluice
