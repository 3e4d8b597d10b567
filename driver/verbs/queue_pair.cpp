#include "driver/verbs/queue_pair.hpp"

#include "base/error.hpp"
#include "driver/host/descriptor.hpp"

namespace sluice::verbs {
namespace {

constexpr uint8_t kTimeToLive = 64;

[[noreturn]] void fail(const RdmaDevice& device, int error) {
  throw Error("cannot make a queue pair on {}: {}; run \"ulimit -l unlimited\", and see \"rdma resource\"",
              device.name, error_text(error));
}

ibv_qp* create_pair(ibv_pd* domain, ibv_cq* sent, ibv_cq* arrived, uint32_t send_depth,
                    uint32_t receive_depth) {
  ibv_qp_init_attr wanted{
      .send_cq = sent,
      .recv_cq = arrived,
      .cap = {.max_send_wr = send_depth, .max_recv_wr = receive_depth, .max_send_sge = 1, .max_recv_sge = 1},
      .qp_type = IBV_QPT_UD,
      .sq_sig_all = 1};
  return ibv_create_qp(domain, &wanted);
}

ibv_cq* create_completions(const RdmaDevice& device, uint32_t depth) {
  return ibv_create_cq(device.context.get(), static_cast<int>(depth), nullptr, nullptr, 0);
}

}  // namespace

template <class T>
Owned<T> QueuePair::own(T* object, int (*destroy)(T*)) const {
  if (object == nullptr) fail(device_, errno);
  return {object, destroy};
}

QueuePair::QueuePair(const RdmaDevice& device, MutableBytes memory, uint32_t send_depth,
                     uint32_t receive_depth)
    : device_(device),
      domain_(own(ibv_alloc_pd(device.context.get()), ibv_dealloc_pd)),
      region_(
          own(ibv_reg_mr(domain_.get(), memory.data(), memory.size(), IBV_ACCESS_LOCAL_WRITE), ibv_dereg_mr)),
      sent_(own(create_completions(device, send_depth), ibv_destroy_cq)),
      arrived_(own(create_completions(device, receive_depth), ibv_destroy_cq)),
      pair_(own(create_pair(domain_.get(), sent_.get(), arrived_.get(), send_depth, receive_depth),
                ibv_destroy_qp)) {
  make_ready();
}

void QueuePair::make_ready() const {
  for (const auto& [state, fields] :
       {std::pair<ibv_qp_state, int>(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY),
        {IBV_QPS_RTR, 0},
        {IBV_QPS_RTS, IBV_QP_SQ_PSN}}) {
    ibv_qp_attr wanted{.qp_state = state, .qkey = kKey, .port_num = device_.port};
    if (const int error = ibv_modify_qp(get(), &wanted, IBV_QP_STATE | fields)) fail(device_, error);
  }
}

Owned<ibv_ah> QueuePair::route_to(IpAddress ip, TrafficClass traffic_class) const {
  ibv_ah_attr route{.grh = {.dgid = std::bit_cast<ibv_gid>(ip),
                            .sgid_index = device_.gid_index,
                            .hop_limit = kTimeToLive,
                            .traffic_class = traffic_class.type_of_service()},
                    .sl = traffic_class.priority,
                    .is_global = 1,
                    .port_num = device_.port};
  return {ibv_create_ah(domain_.get(), &route), ibv_destroy_ah};
}

void QueuePair::resume_sending() const {
  ibv_qp_attr wanted{.qp_state = IBV_QPS_RTS};
  ibv_modify_qp(get(), &wanted, IBV_QP_STATE);
}

}  // namespace sluice::verbs
