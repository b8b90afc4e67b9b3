#pragma once

namespace sluice {

// A source or a sink that writes files under names that the user chose.
class WritesFiles {
 public:
  bool overwrites = false;  // `run.overwrite`, which is set before plan()

 protected:
  ~WritesFiles() = default;
};

}  // namespace sluice
