#include "tables.hpp"

#include <boost/math/special_functions/legendre.hpp>

namespace sluice::milkyway {
namespace {

constexpr double kMagnitudeAtOneKpc = 14.2;  // of a turn-off star

double magnitude_of(double distance) {
  return kMagnitudeAtOneKpc + (5 * std::log10(distance));
}

double cube(double x) {
  return x * x * x;
}

// Gauss and Legendre's nodes on [-1, 1] with their weights, for an even count. The results depend on the outermost
// weights to their last digits, hence the long doubles.
std::vector<std::pair<double, double>> quadrature(int count) {
  std::vector<std::pair<double, double>> rule;
  for (const long double root : boost::math::legendre_p_zeros<long double>(count)) {
    const long double slope = boost::math::legendre_p_prime(count, root);
    const long double weight = 2 / ((1 - (root * root)) * slope * slope);
    rule.emplace_back(root, weight);
    rule.emplace_back(-root, weight);
  }
  std::ranges::sort(rule);
  return rule;
}

}  // namespace

double distance_of(double magnitude) {
  return std::pow(10, (magnitude - kMagnitudeAtOneKpc) / 5);
}

// Stars differ in brightness, so an apparent distance stands for a range of true ones.
class Tables::Convolution {
 public:
  explicit Convolution(const Model& model) : model_(model) {
    for (const auto& [position, weight] : quadrature(static_cast<int>(model.survey.convolve))) {
      const double offset = 3 * kPlainWidth * position;
      const double stretch = std::pow(10, -offset / 5);
      const bool is_open = model.modfit && offset > 0;
      const double gaussian =
          is_open ? 1 : std::exp2(offset * offset * decay_of(model.modfit ? kBrightWidth : kPlainWidth));
      offsets_.push_back(offset);
      nodes_.push_back({stretch, weight * cube(stretch) * gaussian, is_open ? offset * offset : 0});
    }
  }

  [[nodiscard]] const std::vector<Node>& nodes() const { return nodes_; }

  [[nodiscard]] Spread spread_at(double distance) const {
    constexpr std::array kCompleteness{570.50378859,    -27.2234833,    3.625633392,   -0.2283911259,
                                       0.0067085766339, -1.01910181e-4, 7.82787167e-7, -2.41452056e-9};
    const double efficiency = 0.9402 / (1 + std::exp(1.6171 * (magnitude_of(distance) - 23.5877)));
    const double scale = (model_.edition == Edition::of_2011 ? 1.8 : 1) * efficiency / std::sqrt(2 * std::numbers::pi);
    if (!model_.modfit) return {scale / kPlainWidth, 0};
    const double faint_width = 0.76 + (0.52 / (1 + std::exp(12 - distance)));
    return {scale * polynomial(kCompleteness, distance) / 532 / ((kBrightWidth + faint_width) / 2),
            decay_of(faint_width)};
  }

  static double weight_of(const Node& node, const Spread& spread) {
    return spread.scale * node.weight * std::exp2(spread.decay * node.open_square);
  }

  // It is the same in every direction, so no kernel need work it out.
  [[nodiscard]] double quadratic_at(double distance, const Spread& spread) const {
    const auto [a, b, c] = model_.survey.quadratic;
    if (!model_.has_disc() || (a == 0 && b == 0 && c == 0)) return 0;
    const double magnitude = magnitude_of(distance);
    double sum = 0;
    for (size_t node = 0; node < nodes_.size(); ++node)
      sum += weight_of(nodes_[node], spread) * polynomial(std::array{c, b, a}, magnitude + offsets_[node]);
    return sum;
  }

 private:
  // In magnitudes.
  static constexpr double kPlainWidth = 0.6;
  static constexpr double kBrightWidth = 0.36;

  static double decay_of(double width) { return -std::numbers::log2e / (2 * width * width); }

  const Model& model_;
  std::vector<double> offsets_;
  std::vector<Node> nodes_;
};

template <class T>
u64 Tables::append(const std::vector<T>& items) {
  const u64 offset = padded(bytes_.size());
  bytes_.resize(offset + (items.size() * sizeof(T)));
  std::ranges::copy(std::as_bytes(std::span(items)), bytes_.data() + offset);
  return offset;
}

Tables::Tables(const Model& model, std::span<const CatalogueStar> catalogue, Precision precision)
    : precision_(precision), star_count_(catalogue.size()) {
  const Convolution convolution(model);
  nodes_ = append(convolution.nodes());
  for (const Area& area : model.survey.areas) add_area(area, model.survey.wedge, convolution);

  std::vector<Star> stars;
  for (const CatalogueStar& star : catalogue) {
    const double longitude = star.longitude * kDegree;
    const double latitude = star.latitude * kDegree;
    const Spread spread = convolution.spread_at(star.distance);
    stars.push_back(
        {{std::cos(longitude) * std::cos(latitude), std::sin(longitude) * std::cos(latitude), std::sin(latitude)},
         star.distance,
         spread,
         convolution.quadratic_at(star.distance, spread)});
  }
  stars_ = append(stars);
}

void Tables::add_area(const Area& area, u64 wedge, const Convolution& convolution) {
  std::vector<Point<double>> points;
  double quadratic = 0;
  for (u64 step = 0; step < area.magnitude.steps; ++step) {
    const double near = distance_of(area.magnitude.at(static_cast<double>(step)));
    const double far = distance_of(area.magnitude.at(static_cast<double>(step + 1)));
    const double distance = (near + far) / 2;
    const double shell = (cube(far) - cube(near)) / 3;
    const Spread spread = convolution.spread_at(distance);
    for (const Node& node : convolution.nodes())
      points.push_back({distance * node.stretch, shell * Convolution::weight_of(node, spread)});
    quadratic += shell * convolution.quadratic_at(distance, spread);
  }
  std::vector<Point<float>> narrowed;
  for (const auto& [distance, weight] : points)
    narrowed.push_back({static_cast<float>(distance), static_cast<float>(weight)});

  std::vector<Vector> equator;
  for (u64 step = 0; step < area.mu.steps; ++step)
    equator.push_back(stripe_direction(wedge, area.mu.at(static_cast<double>(step) + 0.5), 0));

  const Vector pole = stripe_direction(wedge, 0, 90);
  std::vector<Band> bands;
  for (u64 step = 0; step < area.nu.steps; ++step) {
    const double nu = area.nu.at(static_cast<double>(step) + 0.5) * kDegree;
    const double sines_apart = 2 * std::cos(nu) * std::sin(area.nu.step() * kDegree / 2);
    bands.push_back({std::cos(nu), pole * std::sin(nu), area.mu.step() * kDegree * sines_apart});
  }

  const double solid_angle =
      (area.mu.max - area.mu.min) * kDegree * (std::sin(area.nu.max * kDegree) - std::sin(area.nu.min * kDegree));
  quadratic_integral_ += (areas_.empty() ? 1 : -1) * quadratic * solid_angle;
  areas_.push_back({{.radii = area.magnitude.steps, .nodes = convolution.nodes().size(), .along = area.mu.steps},
                    append(points),
                    append(narrowed),
                    append(equator),
                    append(bands)});
}

AreaTables Tables::area(size_t index, Precision precision, const std::byte* copy) const {
  const AreaPlaces& places = areas_[index];
  AreaTables tables = places.sizes;
  tables.points = copy + (precision == Precision::full ? places.points : places.float_points);
  tables.equator = reinterpret_cast<const Vector*>(copy + places.equator);
  tables.bands = reinterpret_cast<const Band*>(copy + places.bands);
  return tables;
}

}  // namespace sluice::milkyway
