#include <utility>

#include "sluice/pipeline/registry.hpp"
#include "sluice/stages/io/output_file.hpp"
#include "sluice/stages/sinks/json_lines.hpp"

namespace sluice {
namespace {

class FileSink final : public Sink {
 public:
  void declare(Parameters& parameters) override {
    parameters.add("path", path_, "The file to write. `-` is standard output.").required();
  }

  void plan(Checker& check) override {
    if (!path_.empty()) check.writes("path", path_);
  }

  void open(const Catalog& catalog, Control& /*control*/) override {
    file_ = std::make_unique<OutputFile>(path_);
    lines_ = JsonLines(catalog);
  }

  void begin() override { file_->begin(); }

  void write(const CandidateBatch& batch) override {
    for (const Candidate& candidate : batch.candidates) {
      lines_.append(text_, candidate, batch.fields);
      ++buffered_;
      if (text_.size() >= kBufferBytes) flush();
    }
  }

  void idle(u64 /*decided_before*/) override { flush(); }
  void finish(u64 /*decided_before*/) override { flush(); }

  [[nodiscard]] SinkReport report() const override { return {"file", path_, written_}; }

 private:
  static constexpr size_t kBufferBytes = size_t{256} << 10U;

  void flush() {
    file_->write(text_);
    text_.clear();
    written_ += std::exchange(buffered_, 0);
  }

  std::filesystem::path path_;
  std::unique_ptr<OutputFile> file_;
  JsonLines lines_;
  std::string text_;
  u64 buffered_ = 0;
  u64 written_ = 0;
};

const Registration<FileSink> kRegistration("file", "Writes candidates as JSON Lines.");

}  // namespace
}  // namespace sluice
