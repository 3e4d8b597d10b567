#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "tools/command.hpp"
#include "tools/run/launcher/slurm.hpp"

namespace sluice::tools {
namespace {

constexpr int kFailure = 1;

void declare(CLI::App& app, const Command& command, Arguments& arguments) {
  CLI::App* parser = app.add_subcommand(command.name, command.summary);
  if (command.summary.empty()) parser->group("");
  if (command.takes_command)
    parser->footer("The command goes last: sluice " + command.name + " [OPTIONS] -- COMMAND...");
  if (!command.operands.empty()) parser->footer(command.operands);
  for (const Option& option : command.options) {
    const auto keep = [&](const std::string& value) { arguments.options[option.name] = value; };
    if (option.value_name.empty()) {
      parser->add_flag_callback(option.name, [keep] { keep("1"); }, option.help)->disable_flag_override();
    } else {
      parser->add_option_function<std::string>(option.name, keep, option.help)->type_name(option.value_name);
    }
  }
}

Words operands_among(const Command& command, const Words& extras) {
  const auto stray = std::ranges::find_if(extras, [&](const std::string& word) {
    return command.operands.empty() || (word.starts_with('-') && word != "-");
  });
  if (stray == extras.end()) return extras;
  const std::string& word = *stray;
  if (command.takes_command && !word.starts_with('-')) {
    throw Error("{} is not an option; put -- before the command to run", in_quotes(word));
  }
  throw Error("{} is not an option of `sluice {}`; see its --help", in_quotes(word), command.name);
}

int dispatch(int count, char** words) {
  if (count == 1 && is_task_prolog()) return run_task_prolog();
  const std::vector<Command> commands = all_commands();
  // The parser would read meaning into brackets and commas, so it never sees the user's command.
  char** divider = std::find(words + 1, words + count, std::string_view("--"));
  Arguments arguments;
  if (divider != words + count) arguments.command.assign(divider + 1, words + count);

  CLI::App app(SLUICE_DESCRIPTION, "sluice");
  app.set_version_flag("--version", "sluice " SLUICE_VERSION);
  app.allow_extras()->require_subcommand(0, 1);
  for (const Command& command : commands) declare(app, command, arguments);
  try {
    app.parse(static_cast<int>(divider - words), words);
  } catch (const CLI::Success& answer) {
    return app.exit(answer);
  } catch (const CLI::ParseError& error) {
    throw Error("cannot read the options: {}; see --help", in_quotes(error.what()));
  }

  if (const Words extras = app.remaining(); !extras.empty()) {
    throw Error("{} is not a subcommand; see `sluice --help`", in_quotes(extras.front()));
  }
  for (const Command& command : commands) {
    if (!app.got_subcommand(command.name)) continue;
    arguments.operands = operands_among(command, app.remaining(true));
    if (command.takes_command == arguments.command.empty()) {
      throw Error("`sluice {}` {}", command.name,
                  command.takes_command ? "needs a command; end with, for example, -- mpirun -np 2 ./app"
                                        : "runs no command; remove -- and what follows it");
    }
    return command.main(arguments);
  }
  throw Error("no subcommand was given; see `sluice --help`");
}

// The first word that names a subcommand counts, as the parser may not have got that far.
void finish_failure(const Words& words) {
  const std::vector<Command> commands = all_commands();
  for (const std::string& word : words) {
    const auto named = std::ranges::find(commands, word, &Command::name);
    if (named == commands.end()) continue;
    if (named->after_failure != nullptr) named->after_failure();
    return;
  }
}

}  // namespace
}  // namespace sluice::tools

int main(int count, char** words) {
  try {
    return sluice::tools::dispatch(count, words);
  } catch (const std::exception& error) {
    sluice::report(error.what());
    sluice::tools::finish_failure({words + 1, words + count});
    return sluice::tools::kFailure;
  }
}
