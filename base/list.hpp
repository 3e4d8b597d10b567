#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

namespace sluice {

template <class T>
struct ListHook {
  T* previous = nullptr;
  T* next = nullptr;
};

// A doubly linked list through a ListHook in each item: the member `Hook`, or else the one named `hook`. It
// owns nothing and never allocates.
template <class T, auto Hook = nullptr>
class List {
 public:
  bool empty() const { return front_ == nullptr; }
  T* front() const { return front_; }
  T* back() const { return back_; }
  static T* next(const T* item) { return hook_of(item).next; }
  static T* previous(const T* item) { return hook_of(item).previous; }

  struct Iterator {
    T* item;
    T& operator*() const { return *item; }
    void operator++() { item = next(item); }
    bool operator==(const Iterator&) const = default;
  };
  Iterator begin() const { return {front_}; }
  Iterator end() const { return {nullptr}; }

  // It walks the whole list.
  size_t count() const {
    size_t items = 0;
    for (const T* item = front_; item; item = next(item)) items++;
    return items;
  }

  // The first of the items at the back that `belongs` accepts. Null if there is none.
  template <class Belongs>
  T* first_of_tail(Belongs belongs) const {
    T* first = nullptr;
    for (T* item = back_; item && belongs(*item); item = previous(item)) first = item;
    return first;
  }

  void push_back(T* item) {
    hook_of(item) = {back_, nullptr};
    (back_ ? hook_of(back_).next : front_) = item;
    back_ = item;
  }

  void insert_before(T* follower, T* item) {
    T* before = std::exchange(hook_of(follower).previous, item);
    hook_of(item) = {before, follower};
    (before ? hook_of(before).next : front_) = item;
  }

  void remove(T* item) {
    const auto [before, after] = hook_of(item);
    (before ? hook_of(before).next : front_) = after;
    (after ? hook_of(after).previous : back_) = before;
  }

  // Null if the list is empty.
  T* pop_front() {
    T* item = front_;
    if (item) remove(item);
    return item;
  }

 private:
  static auto& hook_of(auto* item) {
    if constexpr (std::is_null_pointer_v<decltype(Hook)>) {
      return item->hook;
    } else {
      return item->*Hook;
    }
  }

  T* front_ = nullptr;
  T* back_ = nullptr;
};

}  // namespace sluice
