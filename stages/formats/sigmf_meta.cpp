#include "sluice/stages/formats/sigmf_meta.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "sluice/stages/io/json_bounds.hpp"

namespace sluice {
namespace {

// It builds no tree, since annotations may be most of a large file.
class SigmfEvents final : public nlohmann::json::json_sax_t {
 public:
  std::optional<Header> global;
  std::vector<Header> captures;

  bool null() override { return (depth_ == 1 && section_ == "captures") || take(""); }
  bool boolean(bool value) override { return take(value ? "true" : "false"); }
  bool number_integer(i64 value) override { return take(std::to_string(value)); }
  bool number_unsigned(u64 value) override { return take(std::to_string(value)); }
  bool number_float(double value, const std::string& /*text*/) override { return take(nlohmann::json(value).dump()); }
  bool string(std::string& value) override { return take(value); }
  bool binary(binary_t& /*value*/) override { return true; }

  bool key(std::string& name) override {
    (depth_ == 1 ? section_ : key_) = name;
    return true;
  }

  bool start_object(size_t /*members*/) override {
    constexpr size_t kMostCaptures = size_t{1} << 20U;
    if (++depth_ != depth_of_keys()) return true;
    if (captures.size() == kMostCaptures && section_ == "captures")
      throw InputError(fmt::format("its metadata has more than {} captures", kMostCaptures));
    open_ = section_ == "global" ? &global.emplace() : &captures.emplace_back();
    return true;
  }
  bool start_array(size_t /*items*/) override {
    if (++depth_ == depth_of_keys()) refuse_shape();
    return true;
  }
  bool end_object() override { return end_array(); }
  bool end_array() override {
    --depth_;
    return true;
  }

  bool parse_error(size_t /*at*/, const std::string& /*token*/, const nlohmann::json::exception& error) override {
    const std::string_view cause = error.what();
    throw InputError("its metadata is not valid JSON: " + excerpt_of(cause.substr(cause.find(' ') + 1)));
  }

 private:
  [[noreturn]] static void refuse_shape() {
    throw InputError("its 'global' and each of its 'captures' must be a JSON object");
  }

  // How deep the keys that are kept lie in the present section of the JSON.
  [[nodiscard]] std::optional<u64> depth_of_keys() const {
    if (section_ == "global") return 2;
    return section_ == "captures" ? std::optional(3) : std::nullopt;
  }

  bool take(std::string_view value) {
    if (depth_ < depth_of_keys()) refuse_shape();
    if (depth_ == depth_of_keys()) open_->set(key_, value);
    return true;
  }

  u64 depth_ = 0;
  std::string section_;
  std::string key_;
  Header* open_ = nullptr;
};

}  // namespace

SigmfMeta SigmfMeta::parse(std::string_view json) {
  check_json_bounds(json);
  SigmfEvents events;
  nlohmann::json::sax_parse(json, &events);
  if (!events.global) throw InputError("its metadata has no 'global'");
  if (events.captures.empty()) events.captures.emplace_back();
  return {std::move(*events.global), std::move(events.captures)};
}

}  // namespace sluice
