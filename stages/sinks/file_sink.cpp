#include "sluice/pipeline/registry.hpp"
#include "sluice/pipeline/settings/words.hpp"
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

  void plan(Checker& check) override {
    TextSink::plan(check);
    const std::string name = path().string();
    if (same_word(path().extension().string(), ".csv"))
      check.warn("path", "'" + name + "' will hold JSON Lines. For CSV, give the sink the type 'csv'");
  }

 private:
  [[nodiscard]] ResultKind kind() const override {
    return {"candidates as JSON Lines", R"(\{"stage":"[^\n]*","index":\{)"};
  }

  void lay_out(const Catalog& catalog) override { lines_ = JsonLines(catalog); }

  void append(std::string& out, const Candidate& candidate, std::span<const Number> fields) override {
    lines_.append(out, candidate, fields);
  }

  JsonLines lines_;
};

const Registration<FileSink> kRegistration("file", "Writes candidates as JSON Lines.");

}  // namespace
}  // namespace sluice
