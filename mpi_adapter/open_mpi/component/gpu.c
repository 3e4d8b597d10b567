#include "gpu.h"

#include <dlfcn.h>

#include "abort.h"
#include "open_mpi.h"

// CUDA's cuPointerGetAttributes, and its names for what we ask.
static int (*cuda_attributes)(unsigned count, const int* names, void** values, uintptr_t address);
enum { kMemoryType = 2, kIsManaged = 8, kDeviceMemory = 2 };

// Version 4.1 can tell a GPU's memory only while one of its own transports is in use, so we ask the driver.
void find_gpu_library(void) {
  void* cuda = dlopen("libcuda.so.1", RTLD_LAZY | (OPAL_CUDA_SUPPORT ? 0 : RTLD_NOLOAD));
  if (cuda != NULL) *(void**)&cuda_attributes = dlsym(cuda, "cuPointerGetAttributes");
}

// The processor can reach managed memory.
static bool is_on_gpu(const void* buffer) {
  if (cuda_attributes != NULL) {
    unsigned type = 0;
    unsigned managed = 0;
    const int error =
        cuda_attributes(2, (int[]){kMemoryType, kIsManaged}, (void*[]){&type, &managed}, (uintptr_t)buffer);
    if (error == 0 && type == kDeviceMemory) return managed == 0;
  }
#if OMPI_MAJOR_VERSION >= 5
  int device = 0;
  uint64_t flags = 0;
  return opal_accelerator.check_addr(buffer, &device, &flags) > 0 &&
         (flags & MCA_ACCELERATOR_FLAGS_UNIFIED_MEMORY) == 0;
#else
  return false;
#endif
}

void refuse_gpu_buffer(const void* buffer) {
  if (OPAL_UNLIKELY(is_on_gpu(buffer)))
    abort_job(
        "an MPI call was given a GPU buffer, which Sluice cannot carry; copy it to the host's memory first");
}
