#pragma once

#include "engine/element/bodies.hpp"

namespace snapfit::element {

template <class Body>
struct Elements {
  Body body;
  i64 count;
};

}  // namespace snapfit::element
