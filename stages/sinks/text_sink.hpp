// The base of the sinks that write text files.
#pragma once

#include <set>
#include <utility>

#include "sluice/pipeline/archive.hpp"
#include "sluice/pipeline/sink.hpp"
#include "sluice/stages/io/checksum.hpp"
#include "sluice/stages/io/result_file.hpp"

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

  void open(const Catalog& catalog, Control& control) final {
    control_ = &control;
    file_ = std::make_unique<ResultFile>(path_, claim_for(control));
    splits_at_restarts_ = !can_tell_restarts();
    lay_out(catalog);
  }

  void begin() final {
    if (resumed_size_) return file_->cut_to(*resumed_size_);
    file_->begin(header());
  }

  [[nodiscard]] bool can_resume() const final { return !appends_ && is_file(); }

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
      if (splits_at_restarts_) turn_to(candidate.restarts);
      append(text_, candidate, batch.fields);
      row_ends_.push_back(text_.size());
      if (text_.size() >= kBufferBytes) flush();
    }
  }

  void idle(u64 /*decided_before*/) final { flush(); }

  void finish(u64 /*decided_before*/) final {
    if (later_file_) turn_to(0);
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
  // False if a row cannot say that the sender had restarted. Those after restart N then go to NAME.rN.EXT, or
  // in a pipe follow a comment.
  [[nodiscard]] virtual bool can_tell_restarts() const { return true; }
  virtual void lay_out(const Catalog& catalog) = 0;
  // `fields` are those of the candidate's batch.
  virtual void append(std::string& out, const Candidate& candidate, std::span<const Number> fields) = 0;
  [[nodiscard]] virtual std::string header() const { return ""; }
  virtual void append_end(std::string& /*out*/) {}

 private:
  static constexpr size_t kBufferBytes = size_t{256} << 10U;

  [[nodiscard]] bool is_file() const {
    std::error_code unknown;
    return path_ != "-" && !std::filesystem::is_other(path_, unknown);
  }

  [[nodiscard]] u64 checksum_of_ending(u64 size) const {
    const u64 bytes = std::min<u64>(size, kBufferBytes);
    return checksum(InputFile(path_).text_at(size - bytes, bytes));
  }

  [[nodiscard]] ResultClaim claim_for(Control& control) const {
    constexpr ResultKind kAnyText{"text", R"([^\x00]*$)"};
    ResultClaim claim{.kind = appends_ ? kAnyText : kind(),
                      .overwrite = overwrites,
                      .can_be_made_again = !appends_ && control.can_be_repeated(),
                      .warn = [&control](const std::string& message) { control.warn(message); },
                      .is_stopping = [&control] { return control.stop_requested(); }};
    claim.kind.may_be_unique = true;
    // A pipe may bring the same data again, so its candidates are not mixed with earlier ones.
    if (!control.can_be_repeated())
      claim.earlier = control.is_live() && can_be_continued() ? Earlier::continued : Earlier::set_aside;
    if (appends_) claim.earlier = Earlier::shared;
    return claim;
  }

  // A farm's ranks may take turns in different numberings, so a file may be opened again.
  void turn_to(u64 restarts) {
    if (restarts == restarts_) return;
    flush();
    if (later_file_) std::exchange(later_file_, nullptr)->close();
    restarts_ = restarts;
    if (!is_file()) return file_->write_lines("# restarts: " + std::to_string(restarts) + "\n");
    if (restarts == 0) return;
    ResultClaim claim = claim_for(*control_);
    if (resumed_size_) claim.earlier = Earlier::set_aside;  // a checkpoint covers only the first file
    if (!numberings_begun_.insert(restarts).second) claim.earlier = Earlier::shared;
    const std::string ending = ".r" + std::to_string(restarts) + path_.extension().string();
    later_file_ = std::make_unique<ResultFile>(std::filesystem::path(path_).replace_extension(ending), claim);
    later_file_->begin();
  }

  void flush() {
    try {
      (later_file_ ? later_file_ : file_)->write_lines(text_);
    } catch (const WriteError& error) {
      written_ += static_cast<u64>(std::ranges::upper_bound(row_ends_, error.written) - row_ends_.begin());
      file_.reset();  // the sink gets no further call, and its locks must not outlast the run
      later_file_.reset();
      throw;
    }
    written_ += row_ends_.size();
    row_ends_.clear();
    text_.clear();
  }

  std::string type_;
  std::filesystem::path path_;
  bool appends_ = false;
  Control* control_ = nullptr;
  std::unique_ptr<ResultFile> file_;
  bool splits_at_restarts_ = false;
  u64 restarts_ = 0;                        // before the rows being written
  std::unique_ptr<ResultFile> later_file_;  // theirs, unless that is 0
  std::set<u64> numberings_begun_;
  std::optional<u64> resumed_size_;
  std::string text_;
  std::vector<u64> row_ends_;  // in text_
  u64 written_ = 0;
};

}  // namespace sluice
