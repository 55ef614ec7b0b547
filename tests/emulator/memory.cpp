#include "emulator/memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <new>

#include "core/format.hpp"
#include "core/portable.hpp"

namespace snapfit::emulator {
namespace {

constexpr std::size_t kPage = 4096;
constexpr std::size_t kGuardBytes = 256 * kPage;

/// By the start of their mappings.
std::map<const char*, const GuardedMemory*>& live() {
  static auto* const all = new std::map<const char*, const GuardedMemory*>;
  return *all;
}

const GuardedMemory* at_or_before(const void* pointer) {
  const auto after = live().upper_bound(static_cast<const char*>(pointer));
  return after == live().begin() ? nullptr : std::prev(after)->second;
}

/// The first byte that is not poison, or null. The range is shorter than two pages.
const char* first_written(const char* begin, const char* end) {
  static const std::string poison(2 * kPage, static_cast<char>(kPoison));
  if (std::memcmp(begin, poison.data(), end - begin) == 0) return nullptr;
  return std::mismatch(begin, end, poison.begin()).first;
}

}  // namespace

GuardedMemory::GuardedMemory(Space space, std::size_t bytes, std::size_t alignment)
    : space_(space), bytes_(bytes), usable_bytes_(round_up(bytes, kPage)) {
  void* mapping =
      ::mmap(nullptr, usable_bytes_ + 2 * kGuardBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping == MAP_FAILED) throw std::bad_alloc();
  mapping_ = static_cast<char*>(mapping);
  if (::mprotect(mapping_ + kGuardBytes, usable_bytes_, PROT_READ | PROT_WRITE) != 0) throw std::bad_alloc();
  data_ = mapping_ + kGuardBytes + usable_bytes_ - round_up(bytes, alignment);
  poison();
  live()[mapping_] = this;
}

GuardedMemory::~GuardedMemory() {
  live().erase(mapping_);
  ::munmap(mapping_, usable_bytes_ + 2 * kGuardBytes);
}

bool GuardedMemory::holds(const void* pointer, std::size_t bytes) const {
  return pointer >= data_ && static_cast<const char*>(pointer) + bytes <= data_ + bytes_;
}

void GuardedMemory::poison() const { std::memset(mapping_ + kGuardBytes, kPoison, usable_bytes_); }

void GuardedMemory::check_guards() const {
  const char* usable = mapping_ + kGuardBytes;
  for (const char* written : {first_written(usable, data_), first_written(data_ + bytes_, usable + usable_bytes_)}) {
    if (written == nullptr) continue;
    const std::string where = describe_near(written);
    poison();  // so that it is reported once
    fail<DeviceError>("a write {}", where);
  }
}

bool GuardedMemory::is_in(Space space, const void* pointer, std::size_t bytes) {
  const GuardedMemory* memory = at_or_before(pointer);
  return memory != nullptr && memory->space_ == space && memory->holds(pointer, bytes);
}

void GuardedMemory::check_all_guards() {
  for (const auto& [start, memory] : live()) memory->check_guards();
}

std::string GuardedMemory::describe(const void* pointer) {
  const GuardedMemory* memory = at_or_before(pointer);
  if (memory == nullptr || pointer >= memory->mapping_ + memory->usable_bytes_ + 2 * kGuardBytes) {
    return formatted("at {}, near no buffer", pointer);
  }
  return memory->describe_near(static_cast<const char*>(pointer));
}

std::string GuardedMemory::describe_near(const char* pointer) const {
  constexpr std::array kSpaces = {"device", "pinned", "shared"};
  return formatted("at offset {} of {} bytes of {} memory", pointer - data_, bytes_, kSpaces[static_cast<int>(space_)]);
}

}  // namespace snapfit::emulator
