// Every operation, as the work for one element of its result. `reference` runs these under a plain
// loop, `naive` under a CUDA thread each, and `openacc` under a pragma.
#pragma once

#include "engine/element/layers/embeddings.hpp"
#include "engine/element/layers/fields.hpp"
#include "engine/element/layers/norms.hpp"
#include "engine/element/layers/pointwise.hpp"
#include "engine/element/layers/pooling.hpp"
#include "engine/element/layers/products.hpp"
#include "engine/element/muon_bodies.hpp"
#include "engine/element/step_bodies.hpp"

namespace snapfit::element {

template <class Visit>
void for_each_layer_body(Visit visit) {
  ProductLayers::for_each(visit);
  PoolingLayers::for_each(visit);
  NormLayers::for_each(visit);
  PointwiseLayers::for_each(visit);
  EmbeddingLayers::for_each(visit);
  FieldLayers::for_each(visit);
}

}  // namespace snapfit::element

/// Calls `X(Body)` for each body, so that a runner can make a kernel of it.
#define SNAPFIT_FOR_EACH_BODY(X) \
  SNAPFIT_PRODUCT_BODIES(X)      \
  SNAPFIT_POOLING_BODIES(X)      \
  SNAPFIT_NORM_BODIES(X)         \
  SNAPFIT_POINTWISE_BODIES(X)    \
  SNAPFIT_EMBEDDING_BODIES(X)    \
  SNAPFIT_FIELD_BODIES(X)        \
  SNAPFIT_MUON_BODIES(X)         \
  X(LoadBatch)                   \
  X(RowLoss)                     \
  X(SquaredGradients)            \
  X(UpdateWeight)                \
  X(AverageStatistics)
