#pragma once

// How a subcommand declares itself. Only main.cpp sees the parser, which is slow to compile.

#include <map>
#include <string>
#include <vector>

namespace sluice::tools {

using Words = std::vector<std::string>;

struct Option {
  std::string name;        // "--stats"; one without dashes is positional
  std::string value_name;  // empty for a switch
  std::string help;
};

struct Arguments {
  std::map<std::string, std::string> options;  // those given, by name; a switch has the value "1"
  Words command;                               // what follows "--"
  Words operands;
};

struct Command {
  std::string name;
  std::string summary;  // empty hides it from the help
  std::vector<Option> options;
  bool takes_command = false;
  std::string operands;  // the help for the words that are not options; empty if it takes none
  int (*main)(const Arguments& arguments) = nullptr;  // gives the exit status, or throws Error
  void (*after_failure)() = nullptr;                  // also if the command line cannot be read
};

// In the order of the help. The parser, the man pages and the completion all come from this.
std::vector<Command> all_commands();

Command manual_command();
Command run_command();
Command env_command();
Command rank_command();
Command check_host_command();
Command add_mpi_command();
Command inspect_command();
Command why_command();
Command top_command();
Command doctor_command();
Command perf_command();
Command nic_command();
Command replay_command();

}  // namespace sluice::tools
