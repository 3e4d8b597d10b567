// `sluice manual DIR` writes the man pages and the bash completion from the commands' own tables, in the
// shape of PREFIX/share. The build runs it.

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <fstream>

#include "base/error.hpp"
#include "base/text.hpp"
#include "tools/command.hpp"

namespace sluice::tools {
namespace {

using Commands = std::vector<Command>;

constexpr const char* kCompletion =
    R"sh(# Bash completion for sluice. The build writes it from the command's option tables.
_sluice() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} before=${{COMP_WORDS[COMP_CWORD - 1]}} choices=--help i
  local find=()
  COMPREPLY=()
  for ((i = 2; i < COMP_CWORD; i++)); do
    [[ ${{COMP_WORDS[i]}} == -- ]] || continue
    if declare -F _command_offset >/dev/null; then
      _command_offset $((i + 1))
      return
    fi
    if ((i + 1 == COMP_CWORD)); then find=(-c); else find=(-f); fi
  done
  if ((COMP_CWORD == 1)); then
    find=(-W "{}--help --version")
  elif ((${{#find[@]}} == 0)); then
    case "${{COMP_WORDS[1]}} $before" in
{}    esac
  fi
  ((${{#find[@]}})) || find=(-W "$choices")
  [[ ${{find[0]}} != -[fd] ]] || compopt -o filenames 2>/dev/null
  mapfile -t COMPREPLY < <(compgen "${{find[@]}}" -- "$word")
}}
complete -F _sluice sluice
)sh";

// What completes the value of an option.
const char* value_action(const Option& option) {
  if (option.value_name == "FILE") return "find=(-f)";
  if (option.value_name == "DIR") return "find=(-d)";
  if (option.value_name == "IFACE") return "choices=$(ls /sys/class/net)";
  return "return";
}

std::string completion_cases(const Command& command) {
  std::string cases;
  std::string names = command.takes_command ? "-- --help" : "--help";
  for (const Option& option : command.options) {
    if (!option.name.starts_with('-')) continue;
    names += " " + option.name;
    if (option.value_name.empty()) continue;
    cases += fmt::format("      '{} {}') {} ;;\n", command.name, option.name, value_action(option));
  }
  return cases + fmt::format("      '{} '*) choices='{}'{} ;;\n", command.name, names,
                             command.operands.empty() ? "" : "; [[ $word == -* ]] || find=(-f)");
}

std::string completion(const Commands& commands) {
  std::string names;
  std::string cases;
  for (const Command& command : commands) {
    names += command.name + " ";
    cases += completion_cases(command);
  }
  return fmt::format(kCompletion, names, cases);
}

// Text that roff shows as it is.
std::string roff(std::string_view text) {
  std::string result = "\\&";
  for (const char letter : text) {
    switch (letter) {
      case '\\': result += "\\e"; break;
      case '-': result += "\\-"; break;
      case '\'': result += "\\(aq"; break;
      case '`': result += "\\(ga"; break;
      case '\n': result += "\n.br\n\\&"; break;
      default: result += letter;
    }
  }
  return result;
}

std::string page_head(const std::string& name, std::string_view summary, std::string_view synopsis) {
  std::string title = name;
  for (char& letter : title) letter = static_cast<char>(std::toupper(letter));
  return fmt::format(".TH {} 1 \"\" \"Sluice {}\"\n.nh\n.ad l\n.SH NAME\n{} \\- {}\n.SH SYNOPSIS\n{}\n",
                     title, SLUICE_VERSION, name, roff(summary), roff(synopsis));
}

std::string command_page(const Command& command) {
  std::string synopsis = fmt::format("sluice {} [OPTIONS]", command.name);
  if (command.takes_command) synopsis += " -- COMMAND...";
  std::string page = page_head("sluice-" + command.name, command.summary, synopsis);
  if (!command.operands.empty()) page += fmt::format(".PP\n{}\n", roff(command.operands));
  page += ".SH OPTIONS\n";
  for (const Option& option : command.options) {
    page += fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}\n", roff(option.name), roff(option.value_name),
                        roff(option.help));
  }
  return page + ".TP\n.B \\-\\-help\nPrint this list\n.SH SEE ALSO\n.BR sluice (1)\n";
}

std::string main_page(const Commands& commands) {
  std::string page =
      page_head("sluice", SLUICE_DESCRIPTION, "sluice SUBCOMMAND [OPTIONS]\nsluice --help | --version");
  page += ".SH SUBCOMMANDS\n";
  for (const Command& command : commands) {
    page += fmt::format(".TP\n.BR sluice\\-{} (1)\n{}\n", command.name, roff(command.summary));
  }
  return page + ".SH SEE ALSO\nThe full manual is in\n.IR PREFIX/share/doc/sluice .\n";
}

void save(const std::filesystem::path& file, const std::string& text) {
  std::filesystem::create_directories(file.parent_path());
  if (!(std::ofstream(file) << text << std::flush)) {
    throw Error("cannot write {}; name a folder that you can write to", in_quotes(file.native()));
  }
}

int write_manual(const Arguments& arguments) {
  if (arguments.operands.size() != 1) throw Error("name one folder: sluice manual DIR");
  const std::filesystem::path share = arguments.operands.front();
  Commands commands = all_commands();
  std::erase_if(commands, [](const Command& command) { return command.summary.empty(); });
  save(share / "bash-completion/completions/sluice", completion(commands));
  for (const Command& command : commands) {
    save(share / fmt::format("man/man1/sluice-{}.1", command.name), command_page(command));
  }
  save(share / "man/man1/sluice.1", main_page(commands));
  return 0;
}

}  // namespace

Command manual_command() { return {.name = "manual", .operands = "DIR", .main = write_manual}; }

}  // namespace sluice::tools
