// cases NAME...: runs the cases with those names, on two or more ranks.
#include "tests/mpi/cases/cases.h"

#include <string.h>

int next;
int previous;

static const struct {
  const char* name;
  void (*run)(void);
} kCases[] = {
    {"restart", restart_persistent_requests},
    {"completion", complete_one_sided_calls},
    {"order", order_accumulates},
    {"growth", reuse_objects_without_growth},
    {"freed", free_objects_in_use},
    {"unmapped", unmap_buffers_of_freed_requests},
    {"cancel", cancel_operations},
    {"send_first", send_before_receiving},
    {"send_many_first", send_many_before_receiving},
};

int main(int argc, char** argv) {
  start();
  CHECK(argc > 1 && ranks > 1);
  next = (rank + 1) % ranks;
  previous = (rank + ranks - 1) % ranks;
  for (int i = 1; i < argc; i++) {
    int index = 0;
    while (index < LENGTH(kCases) && strcmp(argv[i], kCases[index].name) != 0) index++;
    CHECK(index < LENGTH(kCases));
    kCases[index].run();
    MPI_Barrier(MPI_COMM_WORLD);
  }
  return finish();
}
