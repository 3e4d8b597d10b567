#include "tools/process.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "base/error.hpp"
#include "base/text.hpp"
#include "stack/endpoint/settings.hpp"

namespace sluice::tools {

void set_variables(const Variables& variables) {
  for (const auto& [name, value] : variables) {
    const int result = value.empty() ? unsetenv(name.c_str()) : setenv(name.c_str(), value.c_str(), 1);
    if (result != 0) throw Error("cannot set {}: {}", name, std::strerror(errno));
  }
}

std::filesystem::path own_program() { return std::filesystem::read_symlink("/proc/self/exe"); }

std::filesystem::path provider_file() {
  auto file = own_program().parent_path().parent_path() / "lib/libfabric/libsluice-fi.so";
  if (access(file.c_str(), R_OK) != 0) {
    const char* cause = std::strerror(errno);
    throw Error("cannot read the provider {}: {}; install Sluice whole, with bin and lib side by side",
                in_quotes(file.native()), cause);
  }
  return file;
}

std::string provider_search_path() {
  const std::string ours = provider_file().parent_path();
  if (ours.find(':') != std::string::npos) {
    throw Error("libfabric cannot search {}, as it has a colon in it; move Sluice to another folder",
                in_quotes(ours));
  }
  std::string path = ours;
  for (const std::string& folder : split(environment_value("FI_PROVIDER_PATH"), ':')) {
    if (folder != ours) path.append(":").append(folder);
  }
  return path;
}

int execute(const std::string& program, Words command) {
  std::vector<char*> words;
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  execvp(program.c_str(), words.data());
  const int cause = errno;
  report(fmt::format("cannot run {}: {}; check its name, its mode and PATH", in_quotes(program),
                     std::strerror(cause)));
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
