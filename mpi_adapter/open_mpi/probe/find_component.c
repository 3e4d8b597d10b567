// find-component LIBMPI COMPONENT...: prints the first component that fits this Open MPI, if any does.
//
// It is a program of its own, and in C, so that the library meets none of the command's own libraries.
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>

int main(int argc, char** argv) {
  if (argc < 2 || dlopen(argv[1], RTLD_LAZY | RTLD_GLOBAL) == NULL) return 1;
  for (int i = 2; i < argc; i++) {
    void* component = dlopen(argv[i], RTLD_NOW);
    bool (*fits)(void) = component == NULL ? NULL : (bool (*)(void))dlsym(component, "sluice_component_fits");
    if (fits != NULL && fits()) return fputs(argv[i], stdout) < 0;
  }
  return 1;
}
