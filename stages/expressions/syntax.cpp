#include "sluice/stages/expressions/syntax.hpp"

#include <fmt/format.h>

#include <tao/pegtl.hpp>
#include <tao/pegtl/contrib/limit_depth.hpp>
#include <tao/pegtl/contrib/parse_tree.hpp>

namespace sluice::expressions {
namespace {

namespace grammar {

using namespace tao::pegtl;

// A rule that refuses the expression. `Wanted` says what should have stood there.
template <class Wanted>
struct Missing : success {
  template <class Input>
  static bool match(Input& input) {
    const std::string_view rest(input.current(), input.size());
    std::string cause = fmt::format("expected {}", Wanted::kWanted);
    if (rest.starts_with('=')) cause += "; to compare, write ==, <= or >=";
    if (rest.starts_with('^')) cause += "; for a power, write **";
    if (rest.starts_with('&') || rest.starts_with('|')) cause += "; to join conditions, write 'and' or 'or'";
    if (rest.starts_with(',')) cause += "; a list goes in square brackets, as in 'x in [1, 2]'";
    throw parse_error(cause, input);
  }
};
template <class Rule>
struct Needed : sor<Rule, Missing<Rule>> {};
template <class Rule>
struct Token : seq<Rule, star<space>> {};

using AndWord = keyword<'a', 'n', 'd'>;
using OrWord = keyword<'o', 'r'>;
using NotWord = keyword<'n', 'o', 't'>;
using InWord = keyword<'i', 'n'>;
struct Reserved : sor<AndWord, OrWord, NotWord, InWord> {};

// Names and units may have letters beyond ASCII, as in µs.
struct Letter : sor<identifier_first, not_range<'\0', '\x7f'>> {};
struct Word : seq<Letter, star<sor<Letter, digit>>> {};
struct Digits : seq<digit, star<sor<digit, one<'_'>>>> {};
struct Decimal : seq<sor<seq<Digits, opt<one<'.'>, opt<Digits>>>, seq<one<'.'>, Digits>>,
                     opt<one<'e', 'E'>, opt<one<'+', '-'>>, Digits>> {};
struct Unit : seq<not_at<Reserved>, list<seq<Word, opt<one<'^'>, opt<one<'-'>>, Digits>>, one<'/'>>> {};

struct Number : seq<Decimal, opt<star<blank>, Unit>> {};
struct Rank : seq<one<'['>, plus<digit>, one<']'>, at<one<'.'>>> {};
struct Name : seq<not_at<Reserved>, Word, opt<Rank>, star<one<'.'>, Word>> {};
template <char Quote>
struct Closing : one<Quote> {
  static constexpr std::string_view kWanted = "a closing quote";
};
template <char Quote>
struct Enclosed : seq<one<Quote>, star<not_one<Quote>>, Needed<Closing<Quote>>> {};
struct OddName : Enclosed<'`'> {};
struct Quoted : sor<Enclosed<'"'>, Enclosed<'\''>> {};

struct Or : sor<OrWord, two<'|'>> {};
struct And : sor<AndWord, two<'&'>> {};
struct Not : sor<NotWord, one<'!'>> {};
struct NotIn : seq<NotWord, star<space>, InWord> {};
struct Relation : sor<seq<one<'<', '>'>, opt<one<'='>>>, seq<one<'=', '!'>, one<'='>>, InWord> {};
struct Sign : one<'+', '-'> {};
struct Times : one<'*', '/', '%'> {};
struct Raised : two<'*'> {};

struct Operand {
  static constexpr std::string_view kWanted = "a number, a name or '('";
};
struct EndOfParentheses : one<')'> {
  static constexpr std::string_view kWanted = "an operator or ')'";
};
struct EndOfList : one<']'> {
  static constexpr std::string_view kWanted = "',' or ']'";
};
struct End : eof {
  static constexpr std::string_view kWanted = "an operator, such as '>' or 'and', or the end";
};

// From the tightest binding to the loosest, as in Python.
struct Disjunction;
struct Signed;
struct Items : list<Disjunction, Token<one<','>>> {};
struct Call : seq<Token<Name>, Token<one<'('>>, Items, Needed<EndOfParentheses>> {};
struct List : seq<Token<one<'['>>, Items, Needed<EndOfList>> {};
struct Parentheses : seq<Token<one<'('>>, Disjunction, Needed<EndOfParentheses>> {};
struct Atom : Token<sor<Number, Call, Name, OddName, Quoted, List, Parentheses, Missing<Operand>>> {};
struct Power : seq<Atom, opt<Token<Raised>, Signed>> {};
struct Signed : sor<seq<Token<Sign>, Signed>, Power> {};
struct Product : list<Signed, Token<Times>> {};
struct Sum : list<Product, Token<Sign>> {};
struct Comparison : list<Sum, Token<sor<Relation, NotIn>>> {};
struct Negation : sor<seq<Token<Not>, Negation>, Comparison> {};
struct Conjunction : list<Negation, Token<And>> {};
struct Disjunction : list<Conjunction, Token<Or>> {};
struct Whole : seq<star<space>, Disjunction, Needed<End>> {};

// The rules that get a node in the library's tree. One with a single child is replaced by that child.
template <class Rule>
using Kept = parse_tree::selector<
    Rule,
    parse_tree::store_content::on<Number, Name, OddName, Quoted, Call, List, Or, And, Not, NotIn, Relation, Sign, Times,
                                  Raised>,
    parse_tree::fold_one::on<Power, Signed, Product, Sum, Comparison, Negation, Conjunction, Disjunction>>;

// Every recursion passes one of these two rules, so the limit protects the stack.
constexpr size_t kMostDepth = 64;
template <class Rule>
struct Limits : nothing<Rule> {};
template <>
struct Limits<Signed> : limit_depth<kMostDepth> {};
template <>
struct Limits<Negation> : limit_depth<kMostDepth> {};

}  // namespace grammar

// Turns the library's tree, in which operators alternate with their operands, into Nodes.
class TreeBuilder {
 public:
  using Parsed = tao::pegtl::parse_tree::node;

  explicit TreeBuilder(const Expression& expression) : expression_(expression) {}

  Node build(const Parsed& parsed) {
    using namespace grammar;
    const Parsed::children_t& parts = parsed.children;
    if (parts.empty()) return leaf(parsed);
    if (parsed.is_type<Signed>() || parsed.is_type<Negation>()) return apply(*parts[0], build(*parts[1]));
    if (parsed.is_type<Call>() || parsed.is_type<List>()) {
      const bool is_call = parsed.is_type<Call>();
      Node node{is_call ? Node::Kind::call : Node::Kind::list, is_call ? parts[0]->string() : "", parsed.begin().byte};
      for (size_t item = is_call ? 1 : 0; item < parts.size(); ++item) node.operands.push_back(build(*parts[item]));
      return node;
    }
    Node node = apply(*parts[1], build(*parts[0]), build(*parts[2]));
    for (size_t next = 3; next < parts.size(); next += 2) {
      const Parsed& sign = *parts[next];
      node = parsed.is_type<Comparison>() ? operation("and", sign.begin().byte, std::move(node),
                                                      apply(sign, build(*parts[next - 1]), build(*parts[next + 1])))
                                          : apply(sign, std::move(node), build(*parts[next + 1]));
    }
    return node;
  }

 private:
  // Whoever walks the tree may recurse this deep.
  static constexpr size_t kMostOperators = 500;

  [[nodiscard]] Node leaf(const Parsed& parsed) const {
    const std::string text = parsed.string();
    const size_t at = parsed.begin().byte;
    if (text == "true" || text == "false") return {Node::Kind::truth, text, at, {}, {text == "true" ? 1.0L : 0.0L}};
    if (parsed.is_type<grammar::Name>()) return {Node::Kind::name, text, at};
    if (!parsed.is_type<grammar::Number>())
      return {parsed.is_type<grammar::Quoted>() ? Node::Kind::quoted : Node::Kind::name,
              text.substr(1, text.size() - 2), at};
    const std::optional<Quantity> number = parse_quantity(text);
    if (!number) expression_.refuse(at, fmt::format("'{}' is out of range", text));
    return {Node::Kind::number, text, at, {}, *number};
  }

  template <class... Operands>
  Node operation(std::string name, size_t at, Operands... operands) {
    if (++operators_ > kMostOperators) {
      expression_.refuse(
          at, fmt::format("there are over {} operators; test for many values with 'x in [1, 2]'", kMostOperators));
    }
    Node node{Node::Kind::operation, std::move(name), at};
    (node.operands.push_back(std::move(operands)), ...);
    return node;
  }

  template <class... Operands>
  Node apply(const Parsed& sign, Operands... operands) {
    const size_t at = sign.begin().byte;
    if (sign.is_type<grammar::NotIn>()) return operation("not", at, operation("in", at, std::move(operands)...));
    std::string name = sign.string();
    if (sign.is_type<grammar::Or>()) name = "or";
    if (sign.is_type<grammar::And>()) name = "and";
    if (sign.is_type<grammar::Not>()) name = "not";
    return operation(std::move(name), at, std::move(operands)...);
  }

  const Expression& expression_;
  size_t operators_ = 0;
};

}  // namespace

Expression::Expression(std::string text) : text_(std::move(text)) {
  namespace pegtl = tao::pegtl;
  try {
    pegtl::memory_input input(text_, "");
    const auto parsed = pegtl::parse_tree::parse<grammar::Whole, grammar::Kept, grammar::Limits>(input);
    root_ = TreeBuilder(*this).build(*parsed->children.at(0));
  } catch (const pegtl::parse_error& error) {
    refuse(error.positions().at(0).byte, error.message());
  }
}

void Expression::refuse(size_t at, std::string_view cause) const {
  if (at >= text_.size()) throw InputError(fmt::format("at the end of \"{}\": {}", text_, cause));
  const auto begins_character = [](char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) != 0x80U; };
  const auto column = 1 + std::ranges::count_if(std::string_view(text_).substr(0, at), begins_character);
  throw InputError(fmt::format("at column {} of \"{}\": {}", column, text_, cause));
}

}  // namespace sluice::expressions
