#include <CLI/CLI.hpp>
#include <csignal>

#include "sluice/tools/cli/command.hpp"
#include "sluice/tools/cli/console.hpp"
#include "sluice/tools/cli/program.hpp"

namespace sluice {
namespace {

void add_to_parser(CLI::App& app, const Command::Option& option) {
  const auto bind = [&]<class T>(T* target) {
    if constexpr (std::is_same_v<T, bool>) return app.add_flag(option.name, *target, option.help);
    return app.add_option(option.name, *target, option.help)->type_name(option.type_name);
  };
  CLI::Option* added = std::visit(bind, option.target)->required(option.required);
  if (!option.goes_by_position()) added->allow_extra_args(option.takes_several);
  if (!option.needs.empty()) added->needs(option.needs);
  if (option.hidden) added->group("");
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
  std::shared_ptr<Command> chosen;
  for (const CommandType& type : command_types()) {
    if (!program.offers(type.name)) continue;
    const std::shared_ptr<Command> command = type.create();
    command->program = &program;
    CLI::App* parser = app.add_subcommand(type.name, type.help)->callback([&chosen, command] { chosen = command; });
    for (const Command::Option& option : command->options()) add_to_parser(*parser, option);
    names.push_back(type.name);
  }
  app.require_subcommand(0, 1);

  if (argc > 1 && argv[1][0] != '-' && std::ranges::find(names, argv[1]) == names.end())
    throw InputError(unknown_name("command", argv[1], names));
  try {
    app.parse(argc, argv);
  } catch (const CLI::ExtrasError&) {
    throw InputError(explain_extras(app));
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kExitDone : kExitBadInput;
  }
  if (chosen) return chosen->run();
  std::cerr << app.help();
  return kExitBadInput;
}

}  // namespace

int run_command_line(int argc, char** argv, Program& program) {
  process_log = print_log;
  // A closed pipe, and a limit on the size of files, are then write errors, with a message and a report.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    return parse_and_run(argc, argv, program);
  } catch (const InputError& error) {
    print_mistakes(error);
    return kExitBadInput;
  } catch (const std::bad_alloc&) {
    print_error("out of memory");
  } catch (const std::exception& error) {
    print_error(error.what());
  }
  return kExitFailure;
}

}  // namespace sluice
