// SaTScan's parameter file, which names a study's other files and holds its settings.
#pragma once

#include "sluice/stages/formats/satscan/records.hpp"

namespace sluice {

// SaTScan's `Key=value` lines. Whatever is wrong with one is an InputError that names it.
class ParameterFile {
 public:
  // Refuses every setting that is unknown, or asks for something that Sluice does not do.
  explicit ParameterFile(InputFile& file);

  // A key with no value counts as absent.
  [[nodiscard]] bool has(const std::string& key) const { return entries_.contains(key); }
  [[nodiscard]] const std::string& text(const std::string& key) const;
  [[nodiscard]] bool is_on(const std::string& key) const;
  [[nodiscard]] double real(const std::string& key, double least, double most, std::optional<double> absent = {}) const;
  [[nodiscard]] i64 integer(const std::string& key, i64 least, i64 most, std::optional<i64> absent = {}) const;
  [[nodiscard]] std::filesystem::path path(const std::string& key) const;

  [[noreturn]] void refuse(const std::string& key, const std::string& cause) const;

 private:
  struct Entry {
    std::string value;
    u64 line = 0;
  };

  void read(InputFile& file);
  void refuse_unsupported() const;

  std::filesystem::path folder_;
  std::map<std::string, Entry> entries_;
};

}  // namespace sluice
