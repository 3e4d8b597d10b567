#pragma once

// This process, the files installed with it, and the programs that it starts.

#include <filesystem>
#include <map>
#include <string>
#include <string_view>

#include "tools/command.hpp"

namespace sluice::tools {

// Changes to the environment. An empty value removes the variable.
using Variables = std::map<std::string, std::string>;

void set_variables(const Variables& variables);

std::filesystem::path own_program();

// The provider that was installed with this program. Throws Error if it is missing.
std::filesystem::path provider_file();

// FI_PROVIDER_PATH as it is now, with our provider's folder first. Throws Error.
std::string provider_search_path();

// Throws Error if the provider cannot be loaded on this host.
void check_provider_loads();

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
