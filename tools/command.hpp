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
};

struct Command {
  std::string name;
  std::string summary;  // empty hides it from the help
  std::vector<Option> options;
  bool takes_command = false;
  int (*main)(const Arguments& arguments) = nullptr;  // gives the exit status, or throws Error
};

Command run_command();
Command env_command();
Command rank_command();

}  // namespace sluice::tools
