// Stands in for libcuda.so.1 on a machine with no GPU. A buffer's first letters say where it is.
#include <stdbool.h>
#include <string.h>

enum { kMemoryType = 2, kIsManaged = 8, kDeviceMemory = 2 };

// NOLINTNEXTLINE(readability-identifier-naming): CUDA's name
int cuPointerGetAttributes(unsigned count, const int* names, void** values, const char* buffer) {
  const bool managed = strncmp(buffer, "managed", 7) == 0;
  const bool device = managed || strncmp(buffer, "device", 6) == 0;
  for (unsigned i = 0; i < count; i++) {
    if (names[i] == kMemoryType) *(unsigned*)values[i] = device ? kDeviceMemory : 0;
    if (names[i] == kIsManaged) *(unsigned*)values[i] = managed;
  }
  return 0;
}
