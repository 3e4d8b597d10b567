#pragma once

// Which MPI library a launcher's command will run on.

#include <optional>

#include "tools/process.hpp"

namespace sluice::tools {

struct MpiLibrary {
  std::string file;        // empty if none was found
  int open_mpi = 0;        // 4 or 5 for an Open MPI without or with sessions, and else 0
  std::string component;   // for an Open MPI: see find_component()
  std::string ompi_info;   // the program that it was guessed from, if the command named none
  std::string open_shmem;  // the word of the command that shows a use of OpenSHMEM, if one does
};

// The files that a program would load with these changes to the environment, and the libmpi among them.
Words libraries_of(const std::string& program, const Variables& given = {});
std::optional<std::string> mpi_library_of(const std::string& program, const Variables& given = {});

// Asks the first program in `command` that is linked with MPI. For a script, or with no command, it guesses
// from the ompi_info beside the launcher or on the PATH. Throws Error for a library that cannot reach Sluice.
MpiLibrary find_mpi_library(const Words& command);

}  // namespace sluice::tools
