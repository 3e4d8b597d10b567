// From Open MPI's processes to the endpoint's peers. Addresses travel in Open MPI's own exchange, the modex.
#pragma once

#include "engine.h"
#include "open_mpi.h"

bool publish_address(unsigned char* address);

// Fetches the process's address. Ends the job if it has none that this rank can use.
uint32_t add_peer(opal_proc_t* process);
// The same, but only the first time.
uint32_t peer_of(opal_proc_t* process);
