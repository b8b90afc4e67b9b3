#include "sluice/tools/cli/key_options.hpp"
#include "sluice/tools/listen/subscription.hpp"
#include "sluice/tools/python/native/bindings.hpp"
#include "sluice/tools/python/native/patience.hpp"

namespace sluice::python {
namespace {

namespace nb = nanobind;

// Its socket's thread is started from one that takes no signals.
void subscribe(Subscription* subscription, const std::string& address, bool binds, bool follows, const std::string& key,
               const std::string& server_key, const std::vector<std::string>& clients) {
  start_in_background([&] {
    new (subscription) Subscription(KeyOptions(key, server_key, clients).endpoint(address, binds), follows);
  }).get();
}

nb::object receive(Subscription& subscription, std::optional<double> timeout) {
  std::string lines;
  const auto has_news = [&](Duration patience) {
    if (!subscription.has_ended())
      lines = subscription.receive(std::chrono::duration_cast<std::chrono::milliseconds>(patience));
    return !lines.empty() || subscription.has_ended();
  };
  await(has_news, duration_of(timeout));
  return to_text(lines);
}

}  // namespace

void bind_subscription(nb::module_& module) {
  nb::class_<Subscription>(module, "Subscription")
      .def("__init__", subscribe)
      .def("receive", receive, nb::arg("timeout").none())
      .def_prop_ro("has_ended", &Subscription::has_ended)
      .def_prop_ro("received", [](const Subscription& subscription) { return subscription.tally().received(); })
      .def_prop_ro("missed", [](const Subscription& subscription) { return subscription.tally().missed(); });
}

}  // namespace sluice::python
