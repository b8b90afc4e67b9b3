#include <CLI/CLI.hpp>
#include <csignal>

#include "sluice/pipeline/plugins/plugins.hpp"
#include "sluice/tools/cli/command.hpp"

namespace sluice {
namespace {

void add_to_parser(CLI::App& app, const Option& option) {
  const auto assign_each = [&](const std::vector<std::string>& texts) { std::ranges::for_each(texts, option.assign); };
  const auto set_flag = [&] { option.assign("true"); };
  CLI::Option* added = nullptr;
  switch (option.takes) {
    case Option::Takes::nothing: added = app.add_flag_callback(option.name, set_flag); break;
    case Option::Takes::one: added = app.add_option_function<std::string>(option.name, option.assign); break;
    default: added = app.add_option_function<std::vector<std::string>>(option.name, assign_each);
  }
  added->description(option.help)->type_name(option.type_name)->required(option.is_required);
  if (option.goes_by_position()) return;
  added->allow_extra_args(option.takes == Option::Takes::several);
  if (!option.needs.empty()) added->needs(option.needs);
  if (option.help.empty()) added->group("");
}

// The parser's own message lists them backwards, and gives no advice.
std::string explain_extras(const CLI::App& app) {
  const CLI::App& command = app.get_subcommands().empty() ? app : *app.get_subcommands()[0];
  const std::string extra = app.remaining(/*recurse=*/true).at(0);
  std::vector<std::string> names;
  for (const CLI::Option* option : command.get_options()) {
    if (option->nonpositional() && !option->get_group().empty()) names.push_back(option->get_name());
  }
  if (extra.starts_with('-')) return unknown_name("option", extra.substr(0, extra.find('=')), names);
  const bool takes_input = std::ranges::count(names, "--input") > 0;
  return "'" + extra + "' was not expected. A value with spaces needs quotes" +
         (takes_input ? ", and each data file goes after an --input" : "");
}

int parse_and_run(int argc, char** argv, Program& program) {
  CLI::App app{"Sluice: a real-time streaming trigger", program.name()};
  app.set_version_flag("--version", program.name() + " " SLUICE_VERSION + (kWithCuda ? "" : " (CPU only)"));
  std::vector<std::string> names;
  for (const auto& [name, command] : commands()) {
    if (program.offers(name)) app.add_subcommand(names.emplace_back(name), command.help);
  }
  app.require_subcommand(0, 1);

  const std::span words(argv + 1, argv + argc);
  const auto chosen = std::ranges::find_first_of(words, names, std::equal_to<std::string>());
  if (chosen != words.begin() && words[0][0] != '-') throw InputError(unknown_name("command", words[0], names));
  CommandLine line(program, [&](const std::vector<Option>& options) {
    for (const Option& option : options) add_to_parser(*app.get_subcommand(*chosen), option);
    app.parse(argc, argv);
  });
  try {
    chosen != words.end() ? commands().at(*chosen).run(line) : line.parse();
    if (chosen != words.end()) return line.status;
  } catch (const CLI::ExtrasError&) {
    throw InputError(explain_extras(app));
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kExitDone : kExitBadInput;
  }
  std::cerr << app.help();
  return kExitBadInput;
}

}  // namespace

void CommandLine::parse() const {
  parser_(options_);
  if (plugins) load_plugins(*plugins);
}

int run_command_line(int argc, char** argv, Program& program) {
  process_log = print_log;
  // A closed pipe, and a limit on the size of files, are then write errors, with a message and a report.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    return parse_and_run(argc, argv, program);
  } catch (const InputError& error) {
    for (const auto& [origin, cause] : error.mistakes())
      print_note(fmt::format("{}{}error: {}\n", origin.describe(), origin.name.empty() ? "" : ": ", cause));
    return kExitBadInput;
  } catch (const std::bad_alloc&) {
    print_error("out of memory");
  } catch (const std::exception& error) {
    print_error(error.what());
  }
  return kExitFailure;
}

}  // namespace sluice
