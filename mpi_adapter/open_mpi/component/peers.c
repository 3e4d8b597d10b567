#include "peers.h"

#include "abort.h"
#include "modex_padding.h"

static char kKey[] = "sluice.address." SLUICE_MODEX_PADDING;

static uint64_t name_of(const opal_proc_t* process) {
  return (uint64_t)process->proc_name.jobid << 32 | process->proc_name.vpid;
}

bool publish_address(struct SluiceAddress* address) {
  int error = OPAL_SUCCESS;
  OPAL_MODEX_SEND_STRING(error, SLUICE_GLOBAL_SCOPE, kKey, address->bytes, address->size);
  uint32_t self = 0;
  return error == OPAL_SUCCESS &&
         sluice_add_peer(name_of(opal_proc_local_get()), address->bytes, address->size, &self) == kSluiceOk;
}

uint32_t fetch_peer(opal_proc_t* process) {
  if (process == opal_proc_local_get()) return sluice_find_peer(name_of(process));
  int error = OPAL_SUCCESS;
  unsigned char* address = NULL;
  size_t size = 0;
  OPAL_MODEX_RECV_STRING(error, kKey, &process->proc_name, &address, &size);
  uint32_t peer = SLUICE_ANY_PEER;
  if (error != OPAL_SUCCESS) {
    sluice_forget_peer(name_of(process));
  } else if (process->proc_arch != opal_proc_local_get()->proc_arch) {
    abort_job("process %s stores numbers in another way than this one; use hosts of one kind",
              OPAL_NAME_PRINT(process->proc_name));
  } else if (sluice_add_peer(name_of(process), address, size, &peer) != kSluiceOk) {
    abort_job("this rank cannot talk to process %s", OPAL_NAME_PRINT(process->proc_name));
  }
  free(address);
  return peer;
}

uint32_t find_peer(opal_proc_t* process) {
  const uint32_t known = sluice_find_peer(name_of(process));
  return known != SLUICE_ANY_PEER ? known : fetch_peer(process);
}

uint32_t peer_of(opal_proc_t* process) {
  const uint32_t peer = find_peer(process);
  if (peer == SLUICE_ANY_PEER) {
    abort_job(
        "the launcher has no address of pml/sluice for process %s; start every rank with `sluice run` and "
        "one Open MPI, and spawn one job at a time if it spans hosts",
        OPAL_NAME_PRINT(process->proc_name));
  }
  return peer;
}
