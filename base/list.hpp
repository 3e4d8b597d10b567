#pragma once

#include <cstddef>

namespace sluice {

template <class T>
struct ListHook {
  T* previous = nullptr;
  T* next = nullptr;
};

// A doubly linked list through a ListHook named `hook` in each item. It owns nothing and never allocates.
template <class T>
class List {
 public:
  bool empty() const { return front_ == nullptr; }
  T* front() const { return front_; }
  T* back() const { return back_; }
  static T* next(const T* item) { return item->hook.next; }
  static T* previous(const T* item) { return item->hook.previous; }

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
    item->hook = {back_, nullptr};
    (back_ ? back_->hook.next : front_) = item;
    back_ = item;
  }

  void remove(T* item) {
    const auto [before, after] = item->hook;
    (before ? before->hook.next : front_) = after;
    (after ? after->hook.previous : back_) = before;
  }

  // Null if the list is empty.
  T* pop_front() {
    T* item = front_;
    if (item) remove(item);
    return item;
  }

 private:
  T* front_ = nullptr;
  T* back_ = nullptr;
};

}  // namespace sluice
