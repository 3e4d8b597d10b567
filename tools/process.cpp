#include "tools/process.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>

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

// libfabric passes over a provider that it cannot load without a word, and Open MPI then blames its pml.
void check_provider_loads() {
  if (dlopen(provider_file().c_str(), RTLD_NOW | RTLD_LOCAL) != nullptr) return;
  const std::string_view cause = dlerror();
  // The MPI library may bring a libfabric of its own, which only the rank itself can see.
  if (cause.find("libfabric.so") != std::string_view::npos) return;
  throw Error("cannot load the provider: {}; install Sluice and the libraries it needs here",
              in_quotes(cause));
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
