#pragma once

#include <string>
#include <vector>

namespace sluice {

// The MPI library on whose behalf this thread runs. It is the loaded object that defines MPI and has a frame
// anywhere on the call stack, so neither libfabric's hooks nor RTLD_LOCAL hide it, and another user of
// libfabric in an MPI process is not taken for it.
class LoadedMpi {
 public:
  enum class Family { kNone, kOpenMpi, kMpich };

  // Not for the fast path.
  static LoadedMpi of_caller();

  Family family() const { return family_; }
  // Empty if the library is linked into the program.
  const std::string& file() const { return file_; }

  // A symbol of the library, of what it depends on, or of a component on the call stack. Null if none has it.
  void* find(const char* name) const;
  // Throws Error if there is none.
  template <class Pointer>
  void need(Pointer& pointer, const char* name) const {
    pointer = reinterpret_cast<Pointer>(need(name));
  }

 private:
  void* need(const char* name) const;

  Family family_ = Family::kNone;
  std::string file_;
  std::vector<std::string> objects_;  // from the innermost caller out to the library
};

}  // namespace sluice
