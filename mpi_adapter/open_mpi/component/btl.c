// btl/sluice: the puts, gets and atomics of which version 5's osc/rdma makes its windows. It has no sends,
// and runs on the pml's endpoint and progress.
#include "abort.h"
#include "gpu.h"
#include "peers.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"  // Open MPI's calls have many that only NICs need
// NOLINTBEGIN(misc-unused-parameters)

// Open MPI leaves these types to each btl.
struct mca_btl_base_endpoint_t {
  uint32_t peer;
};
struct mca_btl_base_registration_handle_t {
  uint64_t key;
};

#define ENDPOINT struct mca_btl_base_endpoint_t
#define HANDLE struct mca_btl_base_registration_handle_t

// Whom to tell of a completion.
struct Callback {
  mca_btl_base_rdma_completion_fn_t function;
  ENDPOINT* endpoint;
  void* local;
  HANDLE* local_handle;
  void* context;
  void* data;
};

struct Access {
  struct SluiceOperation operation;
  struct Callback callback;
  uint64_t operand;  // a 32-bit one is its first bytes, as Sluice is little-endian
  uint64_t compare;
};

static mca_btl_base_module_t module;

// osc/rdma takes every completion for a success.
static void check(enum SluiceStatus status) {
  if (status == kSluiceRefused)
    abort_job("a one-sided call reached outside the window; check its displacement");
  if (status != kSluiceOk) abort_job("a one-sided call has failed, as its target is gone");
}

static void finish_access(const struct SluiceCompletion* completion) {
  check(completion->status);
  const struct Callback to = ((struct Access*)completion->operation)->callback;
  sluice_release_buffer(completion->operation, sizeof(struct Access));
  if (to.function != NULL)
    to.function(&module, to.endpoint, to.local, to.local_handle, to.context, to.data, OPAL_SUCCESS);
}

static int start_access(struct SluiceAccess what, uint64_t address, const HANDLE* target, struct Access how) {
  struct Access* access = sluice_acquire_buffer(sizeof *access);
  if (access == NULL) return OPAL_ERR_OUT_OF_RESOURCE;
  *access = how;
  access->operation.finish = finish_access;
  what.peer = how.callback.endpoint->peer;
  what.key = target->key;
  what.address = address;
  if (what.kind != kSluicePut && what.kind != kSluiceGet) what.source = &access->operand;
  if (what.kind == kSluiceCompareAndSwap) what.compare = &access->compare;
  check(sluice_access(&what, &access->operation));
  return OPAL_SUCCESS;
}

static size_t atomic_size(int flags) { return (flags & MCA_BTL_ATOMIC_FLAG_32BIT) != 0 ? 4 : 8; }

static int put(mca_btl_base_module_t* btl, ENDPOINT* endpoint, void* local, uint64_t address,
               HANDLE* local_handle, HANDLE* target, size_t size, int flags, int order,
               mca_btl_base_rdma_completion_fn_t function, void* context, void* data) {
  refuse_gpu_buffer(local);
  return start_access((struct SluiceAccess){.kind = kSluicePut, .size = size, .source = local}, address,
                      target,
                      (struct Access){.callback = {function, endpoint, local, local_handle, context, data}});
}

static int get(mca_btl_base_module_t* btl, ENDPOINT* endpoint, void* local, uint64_t address,
               HANDLE* local_handle, HANDLE* target, size_t size, int flags, int order,
               mca_btl_base_rdma_completion_fn_t function, void* context, void* data) {
  refuse_gpu_buffer(local);
  return start_access((struct SluiceAccess){.kind = kSluiceGet, .size = size, .result = local}, address,
                      target,
                      (struct Access){.callback = {function, endpoint, local, local_handle, context, data}});
}

// osc/rdma makes the other operators of compare-and-swap.
static int fetch_and_apply(mca_btl_base_module_t* btl, ENDPOINT* endpoint, void* local, uint64_t address,
                           HANDLE* local_handle, HANDLE* target, mca_btl_base_atomic_op_t op,
                           uint64_t operand, int flags, int order, mca_btl_base_rdma_completion_fn_t function,
                           void* context, void* data) {
  const bool adds = op == MCA_BTL_ATOMIC_ADD && (flags & MCA_BTL_ATOMIC_FLAG_FLOAT) == 0;
  if (!adds && op != MCA_BTL_ATOMIC_SWAP) return OPAL_ERR_NOT_SUPPORTED;
  return start_access(
      (struct SluiceAccess){
          .kind = adds ? kSluiceAdd : kSluiceSwap, .size = atomic_size(flags), .result = local},
      address, target,
      (struct Access){.callback = {function, endpoint, local, local_handle, context, data},
                      .operand = operand});
}

static int apply(mca_btl_base_module_t* btl, ENDPOINT* endpoint, uint64_t address, HANDLE* target,
                 mca_btl_base_atomic_op_t op, uint64_t operand, int flags, int order,
                 mca_btl_base_rdma_completion_fn_t function, void* context, void* data) {
  return fetch_and_apply(btl, endpoint, NULL, address, NULL, target, op, operand, flags, order, function,
                         context, data);
}

static int compare_and_swap(mca_btl_base_module_t* btl, ENDPOINT* endpoint, void* local, uint64_t address,
                            HANDLE* local_handle, HANDLE* target, uint64_t compare, uint64_t value, int flags,
                            int order, mca_btl_base_rdma_completion_fn_t function, void* context,
                            void* data) {
  return start_access(
      (struct SluiceAccess){.kind = kSluiceCompareAndSwap, .size = atomic_size(flags), .result = local},
      address, target,
      (struct Access){.callback = {function, endpoint, local, local_handle, context, data},
                      .operand = value,
                      .compare = compare});
}

static HANDLE* register_memory(mca_btl_base_module_t* btl, ENDPOINT* endpoint, void* memory, size_t size,
                               uint32_t flags) {
  if (size > 0) refuse_gpu_buffer(memory);
  HANDLE* handle = malloc(sizeof *handle);
  if (handle == NULL || sluice_expose(memory, size, &handle->key) == kSluiceOk) return handle;
  free(handle);
  return NULL;
}

static int deregister_memory(mca_btl_base_module_t* btl, HANDLE* handle) {
  if (sluice_is_open()) sluice_withdraw(handle->key);
  free(handle);
  return OPAL_SUCCESS;
}

static int add_processes(mca_btl_base_module_t* btl, size_t count, opal_proc_t** processes,
                         ENDPOINT** endpoints, opal_bitmap_t* reachable) {
  for (size_t i = 0; i < count; i++) {
    endpoints[i] = malloc(sizeof(ENDPOINT));
    if (endpoints[i] == NULL) return OPAL_ERR_OUT_OF_RESOURCE;
    endpoints[i]->peer = peer_of(processes[i]);
    if (reachable != NULL) opal_bitmap_set_bit(reachable, (int)i);
  }
  return OPAL_SUCCESS;
}

static int delete_processes(mca_btl_base_module_t* btl, size_t count, opal_proc_t** processes,
                            ENDPOINT** endpoints) {
  for (size_t i = 0; i < count; i++) free(endpoints[i]);
  return OPAL_SUCCESS;
}

static int finalize(mca_btl_base_module_t* btl) { return OPAL_SUCCESS; }

static mca_btl_base_module_t** offer_module(int* count, bool progress_threads, bool mpi_threads) {
  mca_btl_base_module_t** modules =
      sluice_is_open() ? (mca_btl_base_module_t**)malloc(sizeof *modules) : NULL;
  *count = modules != NULL;
  if (modules != NULL) modules[0] = &module;
  return modules;
}

SLUICE_EXPORT mca_btl_base_component_t mca_btl_sluice_component = {
    .btl_version = {MCA_BTL_DEFAULT_VERSION("sluice")},
    .btl_init = offer_module,
};

static mca_btl_base_module_t module = {
    .btl_component = &mca_btl_sluice_component,
    .btl_flags =
        MCA_BTL_FLAGS_RDMA | MCA_BTL_FLAGS_ATOMIC_OPS | MCA_BTL_FLAGS_ATOMIC_FOPS | SLUICE_REMOTE_COMPLETION,
    .btl_atomic_flags = MCA_BTL_ATOMIC_SUPPORTS_ADD | MCA_BTL_ATOMIC_SUPPORTS_SWAP |
                        MCA_BTL_ATOMIC_SUPPORTS_CSWAP | MCA_BTL_ATOMIC_SUPPORTS_32BIT,
    .btl_registration_handle_size = sizeof(HANDLE),
    .btl_get_limit = INT32_MAX,
    .btl_put_limit = INT32_MAX,
    // Only a target needs a key.
    .btl_get_local_registration_threshold = SIZE_MAX,
    .btl_put_local_registration_threshold = SIZE_MAX,
    .btl_add_procs = add_processes,
    .btl_del_procs = delete_processes,
    .btl_finalize = finalize,
    .btl_put = put,
    .btl_get = get,
    .btl_atomic_op = apply,
    .btl_atomic_fop = fetch_and_apply,
    .btl_atomic_cswap = compare_and_swap,
    .btl_register_mem = register_memory,
    .btl_deregister_mem = deregister_memory,
};

// NOLINTEND(misc-unused-parameters)
