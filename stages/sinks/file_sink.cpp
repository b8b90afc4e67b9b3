#include "sluice/pipeline/registry.hpp"
#include "sluice/stages/sinks/json_lines.hpp"
#include "sluice/stages/sinks/text_sink.hpp"

namespace sluice {
namespace {

class FileSink final : public TextSink {
 public:
  FileSink() : TextSink("file") {}

  void declare(Parameters& parameters) override {
    TextSink::declare(parameters);
    declare_append(parameters);
  }

 private:
  void lay_out(const Catalog& catalog) override { lines_ = JsonLines(catalog); }

  void append(std::string& out, const Candidate& candidate, std::span<const Number> fields) override {
    lines_.append(out, candidate, fields);
  }

  JsonLines lines_;
};

const Registration<FileSink> kRegistration("file", "Writes candidates as JSON Lines.");

}  // namespace
}  // namespace sluice
