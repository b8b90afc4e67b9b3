#include "sluice/stages/expressions/sample_terms.hpp"

#include <cmath>

namespace sluice::expressions {
namespace {

// The range of an operation on whole numbers, if it gives whole numbers.
std::optional<std::pair<Exact, Exact>> whole_range_of(Op op, const Term& a, const Term& b) {
  using std::max, std::min;
  switch (op) {
    case Op::add: return {{a.low + b.low, a.high + b.high}};
    case Op::subtract: return {{a.low - b.high, a.high - b.low}};
    case Op::multiply: return std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
    case Op::abs: return {{0, max(-a.low, a.high)}};
    case Op::min: return {{min(a.low, b.low), min(a.high, b.high)}};
    case Op::max: return {{max(a.low, b.low), max(a.high, b.high)}};
    case Op::keep_if: return {{min(b.low, 0.0L), max(b.high, 0.0L)}};
    case Op::either: return {{min(a.low, b.low), max(a.high, b.high)}};
    case Op::remainder:
      if (b.low <= 0 && b.high >= 0) return std::nullopt;  // by 0 it is a NaN
      return {{min(b.low + 1, 0.0L), max(b.high - 1, 0.0L)}};
    default: return std::nullopt;
  }
}

double degree_of(Op op, const Term& a, const Term& b) {
  if (gives_truth(op) || is_transcendental(op)) return 0;
  if (op == Op::multiply) return a.degree + b.degree;
  if (op == Op::divide) return a.degree - b.degree;
  if (op == Op::sqrt) return a.degree / 2;
  if (op == Op::keep_if || a.degree == 0) return b.degree;
  return b.degree == 0 || b.degree == a.degree ? a.degree : std::nan("");
}

class TermList {
 public:
  u32 add(Term term) {
    const auto same = std::ranges::find_if(terms_, [&](const Term& known) {
      return std::tie(known.op, known.left, known.right, known.is_whole, known.table) ==
             std::tie(term.op, term.left, term.right, term.is_whole, term.table);
    });
    if (same != terms_.end()) return static_cast<u32>(same - terms_.begin());
    terms_.push_back(std::move(term));
    return static_cast<u32>(terms_.size() - 1);
  }

  u32 number(Exact value) { return add(Term::of_table(FrameTable(value), /*is_whole=*/true)); }

  // Sums with a table and changes of sign become differences and products, which other stages can take as steps.
  u32 apply(Op op, u32 left, u32 right) {
    const bool left_is_table = terms_[left].is_table();
    const bool right_is_table = terms_[right].is_table();
    if (left_is_table && right_is_table) return fold(op, left, right);
    if (op == Op::negate) return apply(Op::multiply, left, number(-1));
    if (op == Op::floor && terms_[left].is_whole) return left;
    if (left_is_table && (op == Op::add || op == Op::multiply || op == Op::either)) return apply(op, right, left);
    if (left_is_table && op == Op::subtract) return apply(Op::add, apply(Op::negate, right, right), left);
    if (right_is_table && op == Op::add) return apply(Op::subtract, left, fold(Op::negate, right, right));
    if (op == Op::keep_if && is_number(right, 0)) return right;
    if (op == Op::either && is_number(right, 0)) return left;
    for (int exponent = 1; op == Op::power && exponent <= kMostFactors; ++exponent) {
      if (is_number(right, exponent)) return raised(left, exponent);
    }
    return operation(op, left, right);
  }

  std::vector<Term> needed_for(u32 result) && {
    std::vector<bool> is_needed(result + 1);
    is_needed[result] = true;
    for (u32 index = result + 1; index-- > 0;) {
      if (is_needed[index] && terms_[index].is_operation())
        is_needed[terms_[index].left] = is_needed[terms_[index].right] = true;
    }
    std::vector<Term> needed;
    std::vector<u32> places;
    for (u32 index = 0; index <= result; ++index) {
      places.push_back(static_cast<u32>(needed.size()));
      if (!is_needed[index]) continue;
      Term& term = needed.emplace_back(std::move(terms_[index]));
      if (term.is_operation()) std::tie(term.left, term.right) = std::pair(places[term.left], places[term.right]);
    }
    return needed;
  }

 private:
  // Powers up to this one are products, which are quick, and exact for integers.
  static constexpr int kMostFactors = 8;

  [[nodiscard]] bool is_number(u32 index, Exact value) const {
    const Term& term = terms_[index];
    return term.is_table() && term.is_whole && term.table.is_uniform() && term.low == value;
  }

  u32 raised(u32 base, int exponent) {
    return exponent == 1 ? base : apply(Op::multiply, raised(base, exponent - 1), base);
  }

  u32 fold(Op op, u32 left, u32 right) {
    const Term& a = terms_[left];
    const Term& b = terms_[right];
    const bool is_exact =
        gives_truth(op) || (a.is_whole && b.is_whole && op != Op::divide && op != Op::sqrt && !is_transcendental(op));
    const Step step{op, is_exact ? Type::integer : Type::real};
    FrameTable table = FrameTable::combined(a.table, b.table, [&](Exact x, Exact y) { return step.apply(x, y); });
    const bool may_be_whole = is_exact || op == Op::floor || (op == Op::power && a.is_whole && b.is_whole);
    Term term = Term::of_table(std::move(table), may_be_whole);
    term.is_truth = gives_truth(op);
    return add(std::move(term));
  }

  u32 operation(Op op, u32 left, u32 right) {
    const Term& a = terms_[left];
    const Term& b = terms_[right];
    Term term{.op = op, .left = left, .right = right, .is_truth = gives_truth(op), .degree = degree_of(op, a, b)};
    std::optional<std::pair<Exact, Exact>> range;
    if (a.is_whole && b.is_whole) range = whole_range_of(op, a, b);
    if (term.is_truth) range = {0, 1};
    if (range) std::tie(term.low, term.high) = *range;
    term.is_whole = range.has_value();
    term.is_whole = term.fits_bits(128);
    return add(std::move(term));
  }

  std::vector<Term> terms_;
};

}  // namespace

Term Term::of_input(u32 number, SampleType type) {
  return visit_sample_type(type, [&]<class T>(T) {
    return Term{.op = Op::load,
                .left = number,
                .is_whole = std::is_integral_v<T>,
                .low = static_cast<Exact>(std::numeric_limits<T>::lowest()),
                .high = static_cast<Exact>(std::numeric_limits<T>::max()),
                .degree = 1};
  });
}

Term Term::of_table(FrameTable table, bool is_whole) {
  const auto [low, high] = std::ranges::minmax(table.numbers());
  const auto is_integer = [](Exact number) { return number == std::round(number) && std::abs(number) < 0x1p64L; };
  is_whole = is_whole && std::ranges::all_of(table.numbers(), is_integer);
  return {.table = std::move(table), .is_whole = is_whole, .low = low, .high = high};
}

bool Term::fits_bits(int bits) const {
  const Exact limit = std::ldexp(1.0L, bits - 1);
  return is_whole && low >= -limit && high < limit;
}

std::vector<Term> terms_of(const Program& program, const std::function<Term(u32)>& variable) {
  TermList list;
  std::vector<u32> terms;  // one for each step
  for (const Step& step : program.steps()) {
    if (step.op == Op::constant) {
      terms.push_back(list.number(step.constant));
    } else {
      terms.push_back(step.op == Op::load ? list.add(variable(step.left))
                                          : list.apply(step.op, terms[step.left], terms[step.right]));
    }
  }
  return std::move(list).needed_for(terms.back());
}

}  // namespace sluice::expressions
