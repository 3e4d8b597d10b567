// From Open MPI's processes to the endpoint's peers. Addresses travel in Open MPI's own exchange, the modex.
#pragma once

#include "engine.h"
#include "open_mpi.h"

bool publish_address(struct SluiceAddress* address);

// Fetches the process's address. Gives SLUICE_ANY_PEER if there is none yet, and ends the job if there is one
// that this rank cannot use.
uint32_t fetch_peer(opal_proc_t* process);
// The same, unless the process is known already.
uint32_t find_peer(opal_proc_t* process);
// For a process that this rank needs now. Ends the job if it has no address.
uint32_t peer_of(opal_proc_t* process);
