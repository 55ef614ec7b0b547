// Everything that the library throws on purpose. `what()` is written for the user.
#pragma once

#include <stdexcept>

namespace snapfit {

class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An option, a model's text or a file's content is wrong.
class InputError : public Error {
 public:
  using Error::Error;
};

/// A file could not be opened, written or downloaded.
class FileError : public Error {
 public:
  using Error::Error;
};

/// The GPU is absent, full or failing.
class DeviceError : public Error {
 public:
  using Error::Error;
};

/// The loss stopped being a finite number.
class DivergedError : public Error {
 public:
  using Error::Error;
};

}  // namespace snapfit
