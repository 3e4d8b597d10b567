// Open MPI's internal headers, and what differs between versions 4.1 and 5.
#pragma once

// It must come first.
#include "ompi_config.h"

#if OMPI_MAJOR_VERSION >= 5
static const char kThreadLayer[] = MCA_threads_base_include_HEADER;
#undef MCA_threads_base_include_HEADER
#undef MCA_threads_mutex_base_include_HEADER
#undef MCA_threads_tsd_base_include_HEADER
#define MCA_threads_base_include_HEADER <pthread.h>
#define MCA_threads_mutex_base_include_HEADER <pthread.h>
#define MCA_threads_tsd_base_include_HEADER <pthread.h>

// Open MPI 5 installs headers that need its layer over POSIX threads, but not that layer's own headers. This
// gives the names that they use.
#include <pthread.h>
#include <sched.h>

typedef pthread_mutex_t opal_thread_internal_mutex_t;
typedef pthread_cond_t opal_thread_internal_cond_t;
typedef pthread_key_t opal_tsd_key_t;

#define OPAL_THREAD_INTERNAL_MUTEX_INITIALIZER PTHREAD_MUTEX_INITIALIZER
#define OPAL_THREAD_INTERNAL_COND_INITIALIZER PTHREAD_COND_INITIALIZER

// The headers make no recursive mutex.
#define opal_thread_internal_mutex_init(mutex, recursive) pthread_mutex_init(mutex, NULL)
#define opal_thread_internal_mutex_lock pthread_mutex_lock
#define opal_thread_internal_mutex_trylock(mutex) (pthread_mutex_trylock(mutex) != 0)
#define opal_thread_internal_mutex_unlock pthread_mutex_unlock
#define opal_thread_internal_mutex_destroy pthread_mutex_destroy
#define opal_thread_internal_cond_init(condition) pthread_cond_init(condition, NULL)
#define opal_thread_internal_cond_signal pthread_cond_signal
#define opal_thread_internal_cond_destroy pthread_cond_destroy
#define opal_tsd_get(key, value) (*(value) = pthread_getspecific(key))

static inline void opal_thread_yield(void) { sched_yield(); }
#else
static const char kThreadLayer[] = "pthreads";
#endif

#include "ompi/communicator/communicator.h"
#include "ompi/datatype/ompi_datatype.h"
#include "ompi/mca/pml/base/base.h"
#include "ompi/mca/pml/base/pml_base_bsend.h"
#include "ompi/mca/pml/pml.h"
#include "ompi/message/message.h"
#include "ompi/proc/proc.h"
#include "ompi/request/request.h"
#include "ompi/runtime/mpiruntime.h"
#include "opal/datatype/opal_convertor.h"
#include "opal/mca/btl/btl.h"
#include "opal/runtime/opal_progress.h"

#if OMPI_MAJOR_VERSION == 4 && OMPI_MINOR_VERSION == 1
#include "opal/mca/pmix/pmix.h"
#define SLUICE_PML_VERSION MCA_PML_BASE_VERSION_2_0_0
#define SLUICE_GLOBAL_SCOPE OPAL_PMIX_GLOBAL
#define SLUICE_REMOTE_COMPLETION 0
#elif OMPI_MAJOR_VERSION == 5 && OMPI_MINOR_VERSION == 0
#include "ompi/mca/bml/base/base.h"
#include "opal/mca/accelerator/accelerator.h"
#include "opal/mca/pmix/pmix-internal.h"
#define SLUICE_PML_VERSION MCA_PML_BASE_VERSION_2_1_0
#define SLUICE_GLOBAL_SCOPE PMIX_GLOBAL
#define SLUICE_REMOTE_COMPLETION MCA_BTL_FLAGS_RDMA_REMOTE_COMPLETION
#else
#error "Sluice's component is for Open MPI 4.1 and 5.0; jobs of this Open MPI go through libfabric"
#endif

#if MCA_ompi_pml_DIRECT_CALL
#error \
    "this Open MPI was built with --enable-mca-direct, so it takes no other pml; its jobs go through libfabric"
#endif

#define SLUICE_EXPORT __attribute__((visibility("default")))
