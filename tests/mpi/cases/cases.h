// Programs that are right on TCP, one kind a file. Each rank sends to the next in a ring.
#pragma once

#include "tests/mpi/programs/check.h"

extern int next;
extern int previous;

void restart_persistent_requests(void);
void complete_one_sided_calls(void);
void order_accumulates(void);
void reuse_objects_without_growth(void);
void free_objects_in_use(void);
void unmap_buffers_of_freed_requests(void);
void cancel_operations(void);
void send_before_receiving(void);
void send_many_before_receiving(void);
