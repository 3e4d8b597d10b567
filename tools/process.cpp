#include "tools/process.hpp"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>

#include "base/error.hpp"
#include "base/text.hpp"
#include "driver/host/descriptor.hpp"
#include "stack/settings/settings.hpp"

namespace sluice::tools {

void set_variables(const Variables& variables) {
  for (const auto& [name, value] : variables) {
    const int result = value.empty() ? unsetenv(name.c_str()) : setenv(name.c_str(), value.c_str(), 1);
    if (result != 0) throw Error("cannot set {}: {}", name, error_text());
  }
}

Variables own_variables() {
  Variables variables;
  for (const char* const* entry = environ; *entry != nullptr; ++entry) {
    const std::string name(*entry, std::strcspn(*entry, "="));
    variables[name] = environment_value(name.c_str());
  }
  return variables;
}

std::filesystem::path own_program() { return std::filesystem::read_symlink("/proc/self/exe"); }

std::filesystem::path install_prefix() { return own_program().parent_path().parent_path(); }

void catch_signals(std::initializer_list<int> signals, void (*handler)(int)) {
  for (const int each : signals) {
    if (std::signal(each, handler) == SIG_IGN && each == SIGHUP) std::signal(each, SIG_IGN);
  }
  std::signal(SIGPIPE, SIG_IGN);
}

bool is_program(const std::filesystem::path& file) {
  return access(file.c_str(), X_OK) == 0 && std::filesystem::is_regular_file(file);
}

std::string find_rank_program(const std::string& name) {
  if (name.find('/') != std::string::npos) return name;
  // mpirun's --path comes first, and the working folder last.
  for (const std::string& folder :
       split(environment_value("OMPI_exec_path") + ":" + environment_value("PATH") + ":.", ':')) {
    if (const auto file = std::filesystem::path(folder) / name; is_program(file)) return file;
  }
  return name;
}

std::string output_of(const std::string& script) {
  // NOLINTNEXTLINE(bugprone-command-processor): callers quote with shell_word()
  const std::unique_ptr<FILE, int (*)(FILE*)> pipe(popen(script.c_str(), "re"), pclose);
  if (!pipe) throw Error("cannot start a shell; check the limits on processes and memory");
  std::string text;
  std::array<char, 4096> block{};
  while (const size_t size = std::fread(block.data(), 1, block.size(), pipe.get())) {
    text.append(block.data(), size);
  }
  return text;
}

int execute(const std::string& program, Words command) {
  std::vector<char*> words;
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  execvp(program.c_str(), words.data());
  const int cause = errno;
  report(fmt::format("cannot run {}: {}; check its name, its mode and PATH", in_quotes(program),
                     error_text(cause)));
  return cause == ENOENT ? 127 : 126;
}

Words split(std::string_view text, char separator) {
  Words pieces;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find(separator, start), text.size());
    if (end > start) pieces.emplace_back(text.substr(start, end - start));
    start = end + 1;
  }
  return pieces;
}

std::string shell_word(std::string_view text) {
  std::string word = "'";
  for (const char letter : text) word += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  return word + "'";
}

}  // namespace sluice::tools
