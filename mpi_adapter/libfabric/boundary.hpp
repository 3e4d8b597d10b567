#pragma once

// What every function that libfabric calls has in common.

#include <rdma/fabric.h>
#include <rdma/fi_errno.h>

#include <cstdio>
#include <exception>
#include <type_traits>
#include <utility>

#include "base/launchers.hpp"
#include "base/text.hpp"

namespace sluice::ofi {

// Runs `call`, and turns an exception into one line and an error code.
template <class Call>
auto guarded(Call call) -> decltype(call()) {
  try {
    return call();
  } catch (const std::exception& error) {
    report_failure(error.what());
    return -FI_EIO;
  }
}

// For a call that breaks the interface's rules.
[[gnu::cold]] inline int refuse(int error, std::string_view reason) {
  report_failure(reason);
  return -error;
}

// The strerror call of a queue.
template <class Handle>
const char* error_to_text(Handle* /*handle*/, int error, const void* /*data*/, char* buffer, size_t size) {
  if (buffer == nullptr || size == 0) return fi_strerror(error);
  std::snprintf(buffer, size, "%s", fi_strerror(error));
  return buffer;
}

// Converts to any function of an operations table; that function answers "not implemented".
struct Unsupported {
  template <class Result, class... Args>
  using Function = Result (*)(Args...);

  template <class Result, class... Args>
  constexpr operator Function<Result, Args...>() const {
    return [](Args...) -> Result {
      if constexpr (std::is_pointer_v<Result>) {
        return nullptr;
      } else {
        return -FI_ENOSYS;
      }
    };
  }
};

// libfabric calls through a table without looking, so each one starts out with every slot filled.
template <class Table>
constexpr Table unsupported_table() {
  constexpr size_t kSlots = (sizeof(Table) - sizeof(size_t)) / sizeof(void (*)());
  return []<size_t... kSlot>(std::index_sequence<kSlot...>) {
    return Table{sizeof(Table), (static_cast<void>(kSlot), Unsupported{})...};
  }(std::make_index_sequence<kSlots>{});
}

// Each object derives from its libfabric handle, named Object::Handle, whose first member is the fid.
template <class Object>
Object& object_of(fid* id) {
  return static_cast<Object&>(*reinterpret_cast<typename Object::Handle*>(id));
}

// The application owns an object from its opening until this call.
template <class Object>
int close_object(fid* id) {
  return guarded([&] {
    auto& object = object_of<Object>(id);
    // The parent still uses the driver, and a thread that the child lacks may hold the lock.
    if (object.is_inherited()) return 0;
    if (object.in_use()) return -FI_EBUSY;
    delete &object;
    return 0;
  });
}

// The basic operations of an object that can only be closed.
template <class Object>
constinit inline fi_ops close_only = [] {
  auto table = unsupported_table<fi_ops>();
  table.close = close_object<Object>;
  return table;
}();

}  // namespace sluice::ofi
