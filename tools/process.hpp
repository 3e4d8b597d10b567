#pragma once

// This process, and the programs that it starts.

#include <filesystem>
#include <map>
#include <string>
#include <string_view>

#include "tools/command.hpp"

namespace sluice::tools {

// Changes to the environment. An empty value removes the variable.
using Variables = std::map<std::string, std::string>;

// The value that leaves a variable set, but empty.
inline constexpr std::string_view kSetButEmpty{"\0", 1};

void set_variables(const Variables& variables);

// The whole environment.
Variables own_variables();

std::filesystem::path own_program();
// The folder that holds bin, lib and share: of the build, or of the installation.
std::filesystem::path install_prefix();

// For a command that ends in order: `handler` gets these signals, and a closed pipe is only an error. Under
// nohup, SIGHUP stays ignored.
void catch_signals(std::initializer_list<int> signals, void (*handler)(int));

bool is_program(const std::filesystem::path& file);

// The file that a launcher would run for `name`, or else `name`.
std::string find_rank_program(const std::string& name);

// What a shell script prints. Throws Error.
std::string output_of(const std::string& script);

// Replaces this process. If that fails, says why and gives the exit status that a shell would.
int execute(const std::string& program, Words command);

// Without the empty pieces.
Words split(std::string_view text, char separator);

// As one word of a POSIX shell.
std::string shell_word(std::string_view text);

}  // namespace sluice::tools
