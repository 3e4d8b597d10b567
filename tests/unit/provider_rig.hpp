#pragma once

// The built provider, loaded by the real libfabric, on loopback.

#include <gmock/gmock.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_tagged.h>

#include <array>
#include <chrono>
#include <optional>

namespace sluice::provider_test {

using namespace std::chrono_literals;
using Info = std::unique_ptr<fi_info, void (*)(fi_info*)>;
using Name = std::array<char, 56>;  // the most that the plug-ins of NCCL and NIXL take

inline Info make_hints() {
  setenv("FI_PROVIDER_PATH", SLUICE_PROVIDER_FOLDER, 1);
  setenv("FI_PROVIDER", "sluice", 1);
  setenv("FI_SLUICE_DRIVER", "udp:lo", 0);
  Info hints(fi_allocinfo(), fi_freeinfo);
  hints->caps = FI_TAGGED | FI_DIRECTED_RECV | FI_LOCAL_COMM | FI_REMOTE_COMM;
  hints->ep_attr->type = FI_EP_RDM;
  hints->tx_attr->op_flags = hints->rx_attr->op_flags = FI_COMPLETION;
  return hints;
}

inline Info full_hints() {
  Info hints = make_hints();
  hints->caps |= FI_MSG | FI_MULTI_RECV | FI_SOURCE | FI_RMA | FI_ATOMIC;
  hints->domain_attr->mr_mode = FI_MR_PROV_KEY | FI_MR_ALLOCATED | FI_MR_VIRT_ADDR;
  return hints;
}

inline Info query(const Info& hints, uint32_t version = FI_VERSION(1, 5)) {
  fi_info* found = nullptr;
  fi_getinfo(version, nullptr, nullptr, 0, hints.get(), &found);
  return {found, fi_freeinfo};
}

inline void must(ssize_t result) {
  if (result < 0) throw std::runtime_error(fi_strerror(static_cast<int>(-result)));
}

// Sets a variable for one test.
struct Variable {
  Variable(const char* variable, const char* value) : name(variable) { setenv(name, value, 1); }
  ~Variable() { unsetenv(name); }
  const char* name;
};

// All that one rank opens, set up as MPI libraries do it.
struct Rank {
  explicit Rank(const Info& hints = make_hints(), uint32_t version = FI_VERSION(1, 5))
      : info(query(hints, version)) {
    fi_av_attr av_attributes{.type = FI_AV_MAP};
    fi_cq_attr cq_attributes{.size = 100, .format = FI_CQ_FORMAT_TAGGED, .wait_obj = FI_WAIT_FD};
    fi_cntr_attr counter_attributes{.wait_obj = FI_WAIT_UNSPEC};
    if (!info) throw std::runtime_error("libfabric did not find the provider");
    must(fi_fabric(info->fabric_attr, &fabric, nullptr));
    must(fi_domain(fabric, info.get(), &domain, nullptr));
    must(fi_endpoint(domain, info.get(), &ep, nullptr));
    must(fi_av_open(domain, &av_attributes, &av, nullptr));
    must(fi_cq_open(domain, &cq_attributes, &cq, &cq));
    must(fi_cntr_open(domain, &counter_attributes, &transmitted, &transmitted));
    must(fi_cntr_open(domain, &counter_attributes, &received, &received));
    must(fi_ep_bind(ep, &transmitted->fid, FI_SEND | FI_READ | FI_WRITE));
    must(fi_ep_bind(ep, &received->fid, FI_RECV));
    must(fi_ep_bind(ep, &av->fid, 0));
    must(fi_ep_bind(ep, &cq->fid, FI_TRANSMIT | FI_RECV | FI_SELECTIVE_COMPLETION));
    must(fi_enable(ep));
    size_t size = name.size();
    must(fi_getname(&ep->fid, name.data(), &size));
  }
  ~Rank() {
    for (fid* object :
         {&ep->fid, &av->fid, &cq->fid, &transmitted->fid, &received->fid, &domain->fid, &fabric->fid})
      EXPECT_EQ(fi_close(object), 0);
  }

  fi_addr_t insert(const Name& peer) const {
    fi_addr_t index = 0;
    fi_av_insert(av, peer.data(), 1, &index, 0, nullptr);
    return index;
  }

  // The next result of either kind; FI_ETIMEDOUT if none comes.
  fi_cq_err_entry next(std::chrono::milliseconds timeout = 10s) const {
    const auto deadline = std::chrono::steady_clock::now() + timeout;
    fi_cq_err_entry entry{};
    while (std::chrono::steady_clock::now() < deadline) {
      const ssize_t result = fi_cq_read(cq, &entry, 1);
      if (result == 1 || (result == -FI_EAVAIL && fi_cq_readerr(cq, &entry, 0) == 1)) return entry;
      if (result != -FI_EAGAIN) throw std::runtime_error("an empty queue must answer -FI_EAGAIN");
    }
    return {.err = FI_ETIMEDOUT};
  }

  fi_cq_err_entry peek_until_found(uint64_t tag, void* context, uint64_t flags) const {
    const fi_msg_tagged message{.addr = FI_ADDR_UNSPEC, .tag = tag, .context = context};
    for (;;) {
      must(fi_trecvmsg(ep, &message, FI_PEEK | FI_COMPLETION | flags));
      if (const auto entry = next(); entry.err != FI_ENOMSG) return entry;
    }
  }

  Info info;
  fid_fabric* fabric = nullptr;
  fid_domain* domain = nullptr;
  fid_ep* ep = nullptr;
  fid_av* av = nullptr;
  fid_cq* cq = nullptr;
  fid_cntr* transmitted = nullptr;
  fid_cntr* received = nullptr;
  Name name{};
};

// Two ranks with every capability, over shared memory (false) or a network that damages frames (true).
class TwoRanks : public testing::TestWithParam<bool> {
 protected:
  static std::optional<Variable> on_network(const char* variable, const char* value) {
    if (!GetParam()) return std::nullopt;
    return std::make_optional<Variable>(variable, value);
  }

  // The test's buffers are gone by now, and a progress thread may resend from one until its send completes.
  void TearDown() override {
    for (const Rank* rank : {&a, &b})
      EXPECT_EQ(rank->next(20ms).err, FI_ETIMEDOUT) << "the test ended before it saw this operation complete";
  }

  std::optional<Variable> no_shm = on_network("FI_SLUICE_SHM", "0");
  std::optional<Variable> faults =
      on_network("FI_SLUICE_FAULTS", "loss=5%,corrupt=2%,duplicate=5%,reorder=5%,seed=7");
  Rank a{full_hints()};
  Rank b{full_hints()};
  fi_addr_t to_b = a.insert(b.name);
  fi_addr_t to_a = b.insert(a.name);
  fi_context context{};
};

inline std::string path_name(const testing::TestParamInfo<bool>& path) {
  return path.param ? "FaultyNetwork" : "SharedMemory";
}

}  // namespace sluice::provider_test
