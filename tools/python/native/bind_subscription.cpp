#include "sluice/tools/common/endpoints.hpp"
#include "sluice/tools/listen/subscription.hpp"
#include "sluice/tools/python/native/background.hpp"
#include "sluice/tools/python/native/bindings.hpp"

namespace sluice::python {
namespace {

struct Listener {
  Subscription subscription;
  std::string lines{};  // kept here, for the wait can end in Ctrl-C or in a warning that is raised
  std::atomic<bool> is_closed = false;

  [[nodiscard]] bool has_ended() const { return is_closed || subscription.has_ended(); }
};

// Its socket's thread is started from one that takes no signals.
void subscribe(Listener* listener, const std::string& address, bool binds, bool follows, const std::string& key,
               const std::string& server_key, const std::vector<std::string>& clients) {
  start_in_background([&] {
    const KeyFiles files{key, server_key, {clients.begin(), clients.end()}};
    new (listener)
        Listener{Subscription(endpoint_with_keys(address, binds, files, {"key", "server_key", "clients"}), follows)};
  }).get();
}

void receive_into(Listener& listener, const nb::handle& waiting, std::optional<double> timeout) {
  std::string& lines = listener.lines;
  const auto has_news = [&](Duration slice) {
    if (lines.empty() && !listener.has_ended())
      lines = listener.subscription.receive(std::chrono::duration_cast<std::chrono::milliseconds>(slice));
    return !lines.empty() || listener.has_ended();
  };
  await(has_news, duration_of(timeout));
  if (lines.empty()) return;
  waiting.attr("extend")(to_text({lines.data(), lines.size() - 1}).attr("split")("\n"));
  lines.clear();
}

}  // namespace

void bind_subscription(nb::module_& module) {
  nb::class_<Listener>(module, "Subscription")
      .def("__init__", subscribe)
      .def("receive_into", receive_into, nb::arg("waiting"), nb::arg("timeout").none())
      .def("close", [](Listener& listener) { listener.is_closed = true; })
      .def_prop_ro("has_ended", &Listener::has_ended)
      .def_prop_ro("received", [](const Listener& listener) { return listener.subscription.tally().received(); })
      .def_prop_ro("missed", [](const Listener& listener) { return listener.subscription.tally().missed(); });
}

}  // namespace sluice::python
