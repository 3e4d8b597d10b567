// gpu messages|put: two ranks of Open MPI 5 use buffers of a make-believe GPU. Its memory cannot be
// touched, except through the entries that this program puts in Open MPI's table for accelerators.
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "tests/mpi/programs/check.h"

enum { kSize = kMiB };

// Places in opal_accelerator_base_module_t, and of the name in a component.
enum {
  kCheckAddress = 0,
  kCopy = 6,
  kMove = 7,
  kGetRange = 10,
  kGetDevice = 13,
  kGetBufferId = 16,
  kNameOffset = 84
};

static char* device;
static char contents[kSize];

static int is_on_device(const void* address, int* id, uint64_t* flags) {
  *id = 0;
  *flags = 0;
  return (uintptr_t)address - (uintptr_t)device < kSize;
}

static void* reachable(const void* address) {
  const uintptr_t offset = (uintptr_t)address - (uintptr_t)device;
  return offset < kSize ? contents + offset : (void*)address;
}

static int copy(int to_id, int from_id, void* to, const void* from, size_t size, int direction) {
  (void)to_id, (void)from_id, (void)direction;
  memmove(reachable(to), reachable(from), size);
  return 0;
}

static int get_device(int* id) {
  *id = 0;
  return 0;
}

static int get_range(int id, const void* address, void** start, size_t* size) {
  (void)id, (void)address;
  *start = device;
  *size = kSize;
  return 0;
}

static int get_buffer_id(int id, const void* address, uint64_t* buffer) {
  (void)id, (void)address;
  *buffer = 1;
  return 0;
}

static void plug_in(void) {
  device = mmap(NULL, kSize, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  void** table = dlsym(RTLD_DEFAULT, "opal_accelerator");
  char* component = dlsym(RTLD_DEFAULT, "opal_accelerator_base_selected_component");
  CHECK(device != MAP_FAILED && table != NULL && component != NULL);
  table[kCheckAddress] = (void*)is_on_device;
  table[kCopy] = table[kMove] = (void*)copy;
  table[kGetRange] = (void*)get_range;
  table[kGetBufferId] = (void*)get_buffer_id;
  table[kGetDevice] = (void*)get_device;
  memcpy(component + kNameOffset, "cuda", sizeof "cuda");
}

static void swap(int size, bool matched) {
  char* const in = device + kSize / 2;
  MPI_Request send;
  MPI_Message message;
  fill(contents, size, rank);
  blank(reachable(in), size);
  MPI_Isend(device, size, MPI_BYTE, peer, 0, MPI_COMM_WORLD, &send);
  if (matched) {
    MPI_Mprobe(peer, 0, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(in, size, MPI_BYTE, &message, MPI_STATUS_IGNORE);
  } else {
    MPI_Recv(in, size, MPI_BYTE, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  MPI_Wait(&send, MPI_STATUS_IGNORE);
  CHECK(holds(reachable(in), size, peer));
}

static void put(void) {
  static char host[kSize];
  MPI_Win window;
  MPI_Win_create(host, kSize, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  MPI_Win_fence(0, window);
  MPI_Put(device, kSize, MPI_BYTE, peer, 0, kSize, MPI_BYTE, window);
  MPI_Win_fence(0, window);
  MPI_Win_free(&window);
}

int main(int argc, char** argv) {
  start();
  CHECK(argc == 2);
  plug_in();
  if (strcmp(argv[1], "put") == 0) put();
  for (int matched = 0; matched < 2; matched++) {
    swap(100, matched);
    swap(kSize / 2, matched);
  }
  return finish();
}
