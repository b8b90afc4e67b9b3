// The syntax tree of an expression such as `value > 60 GeV and abs(eta) < 2.5`. It knows nothing of what names mean.
#pragma once

#include "sluice/pipeline/settings/readers.hpp"

namespace sluice::expressions {

struct Node {
  enum class Kind : std::uint8_t { number, truth, name, quoted, list, operation, call };

  Kind kind = Kind::number;
  std::string text;  // a leaf as typed but without quotes, an operator in its usual spelling, or a function's name
  size_t at = 0;     // its place in the expression, in bytes; for an operation, the operator's
  std::vector<Node> operands;
  Quantity number;  // a truth's is 0 or 1
};

class Expression {
 public:
  Expression() = default;
  // Parses it, or throws an InputError. A chain such as `1 < x < 2` becomes comparisons joined by `and`.
  explicit Expression(std::string text);

  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] const Node& root() const { return root_; }

  // The same text, for messages, with a part of its tree or a tree made from that.
  [[nodiscard]] Expression with_root(Node root) const {
    Expression part;
    part.text_ = text_;
    part.root_ = std::move(root);
    return part;
  }

  // Throws an InputError that shows this place.
  [[noreturn]] void refuse(size_t at, std::string_view cause) const;

 private:
  std::string text_;
  Node root_;
};

}  // namespace sluice::expressions

template <>
struct sluice::Reader<sluice::expressions::Expression> {
  static expressions::Expression read(const Value& value) {
    const std::string text = Reader<std::string>::read(value);
    try {
      return expressions::Expression(text);
    } catch (const InputError& error) {
      throw InputError(value.origin, error.what());
    }
  }
  static std::string type() { return "expression"; }
  static std::string show(const expressions::Expression& expression) { return expression.text(); }
};
