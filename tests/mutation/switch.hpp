#pragma once

#include <cstdio>
#include <cstdlib>

// Every instrumented file includes this. SLUICE_MUTANT names the mutant that is on, and SLUICE_REACHED a file
// that gets a byte for each mutant: 1 if the run has passed its place.
namespace sluice::mutation {

inline char reached[1 << 16];
inline const int chosen = std::getenv("SLUICE_MUTANT") ? std::atoi(std::getenv("SLUICE_MUTANT")) : -1;

inline const struct Report {
  ~Report() {
    const char* path = std::getenv("SLUICE_REACHED");
    FILE* file = path ? std::fopen(path, "w") : nullptr;
    if (!file) return;
    std::fwrite(reached, 1, sizeof reached, file);
    std::fclose(file);
  }
} report;

}  // namespace sluice::mutation

// A macro, as the tests are compiled without inlining.
#define SLUICE_MUTANT(id) (::sluice::mutation::reached[id] = 1, ::sluice::mutation::chosen == (id))
