// The whole public API.
#pragma once

#include "snapfit/dataset.hpp"
#include "snapfit/error.hpp"
#include "snapfit/load.hpp"
#include "snapfit/model.hpp"
#include "snapfit/names.hpp"
#include "snapfit/network.hpp"
#include "snapfit/runtime.hpp"
#include "snapfit/train.hpp"
