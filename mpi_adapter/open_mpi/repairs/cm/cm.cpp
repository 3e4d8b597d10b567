#include "mpi_adapter/open_mpi/repairs/cm/cm.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "mpi_adapter/open_mpi/proof/identity.hpp"
#include "mpi_adapter/open_mpi/repairs/buffered_sends.hpp"
#include "mpi_adapter/open_mpi/repairs/cm/matched_probes.hpp"
#include "mpi_adapter/open_mpi/repairs/cm/receives.hpp"
#include "mpi_adapter/open_mpi/repairs/cm/revoke.hpp"
#include "mpi_adapter/open_mpi/repairs/cm/sends.hpp"
#include "mpi_adapter/open_mpi/repairs/layout.hpp"
#include "stack/settings/settings.hpp"

namespace sluice::open_mpi {
namespace {

[[noreturn]] void refuse(const LoadedMpi& mpi, std::string_view cause, std::string_view cure) {
  throw Error("refusing mtl/ofi of {}, which could give wrong data: {}; {}",
              mpi.file().empty() ? "this program's Open MPI" : in_quotes(mpi.file()), cause, cure);
}

// The other layouts of tags have room for at most 2^24.
constexpr int32_t kCommunicatorsOfFullTags = 1 << 25;

constexpr std::string_view kTakeOb1 = "start the job with `OMPI_MCA_pml=ob1 sluice run`";

}  // namespace

bool is_mtl(const LoadedMpi& mpi, const fi_info& info) {
  return mpi.family() == LoadedMpi::Family::kOpenMpi && (info.caps & FI_TAGGED) != 0;
}

CmRepairs::CmRepairs(const LoadedMpi& mpi) : mpi_(mpi) {
  if (mpi.file().empty()) refuse(mpi, "Sluice cannot repair a library that is linked statically", kTakeOb1);
  if (environment_value(kProofVariable) != identity_of(mpi.file())) {
    refuse(
        mpi, "Sluice has not checked its repairs on this library",
        "start the job through `sluice run` or `sluice env`, with this library's mpirun first on the PATH");
  }
  load_unpacker(mpi);
}

void CmRepairs::note_peer() {
  if (installed_) return;
  Mtl* const* mtl = nullptr;
  mpi_.need(mtl, "ompi_mtl");
  if (*mtl == nullptr || (*mtl)->request_size != sizeof(MtlRequest) - offsetof(MtlRequest, type)) {
    refuse(mpi_, "Sluice does not know its requests", kTakeOb1);
  }
  if ((*mtl)->most_communicators < kCommunicatorsOfFullTags) {
    refuse(mpi_, "its tags hold the sender's rank", "do not set mtl_ofi_tag_mode");
  }
  repair_sends(mpi_, **mtl);
  repair_buffered_sends(mpi_);
  repair_revoke(mpi_);
  repair_matched_probes(mpi_, **mtl);
  installed_ = true;
}

void CmRepairs::prepare_claimed(void* context, MutableBytes buffer) {
  MtlRequest& request = MtlRequest::of(context);
  if (!receives_into(request, buffer)) {
    throw Error("refusing MPI_Mrecv, which could give wrong data: Sluice does not know its request; {}",
                kTakeOb1);
  }
  repair_matched_receive(request);
}

// The answer to a synchronous send is empty too. It has no data, and its request no staging buffer.
void CmRepairs::note_empty(const Completion& completion) {
  const Envelope& envelope = completion.message.envelope;
  if (envelope.untagged) return;
  if (envelope.has_data) {
    free_staging(MtlRequest::of(completion.ticket.context));
  } else {
    acknowledgements_.note_answer(completion.message);
  }
}

Status CmRepairs::settle(const Completion& completion, bool is_claimed) {
  if (completion.message.envelope.untagged) return completion.status;
  MtlRequest& request = MtlRequest::of(completion.ticket.context);
  if (completion.status == Status::kCancelled) free_staging(request);
  if (completion.status != Status::kTruncated || !receives_into(request, completion.received)) {
    return completion.status;
  }
  if (!is_claimed) accept_longer_message(request);
  return Status::kOk;
}

}  // namespace sluice::open_mpi
