//===- HipLibrary.cpp - Finding HIP's library -----------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// Streams and memory belong to one copy of HIP, so a process must not get a
// second. None is ever closed: HIP does not survive that.
//
//===----------------------------------------------------------------------===//

#include "CK/Runtime/Device.h"

#include "HipApi.h"

#include <cstdlib>
#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

using namespace ckrt;

/// A wheel may add a hash to the name.
static bool isHip(std::string_view path) {
  return path.substr(path.rfind('/') + 1).starts_with("libamdhip64");
}

std::string ckrt::findLoadedHip() {
  std::string path;
  dl_iterate_phdr(
      [](dl_phdr_info *object, size_t, void *found) {
        if (!isHip(object->dlpi_name))
          return 0;
        *static_cast<std::string *>(found) = object->dlpi_name;
        return 1;
      },
      &path);
  return path;
}

static CKStatus open(const std::string &path, void *&library) {
  library = dlopen(path.c_str(), RTLD_LAZY);
  return library ? CKStatusSuccess
                 : fail(CKStatusNoDevice, "cannot load HIP: %s", dlerror());
}

static CKStatus search(void *&library) {
  std::vector<std::string> folders;
  for (const char *variable : {"HIP_PATH", "ROCM_PATH"})
    if (const char *prefix = std::getenv(variable); prefix && *prefix)
      folders.push_back(std::string(prefix) + "/lib/");
  // Without a folder, the loader searches its own path.
  folders.insert(folders.end(), {"", "/opt/rocm/lib/"});

  std::string reasons;
  for (const std::string &folder : folders) {
    for (const char *suffix : {".7", ".6", ".5", ""}) {
      std::string path = folder + "libamdhip64.so" + suffix;
      if (!folder.empty() && access(path.c_str(), F_OK) == 0)
        return open(path, library);
      if (!folder.empty())
        continue;
      library = dlopen(path.c_str(), RTLD_LAZY);
      if (library)
        return CKStatusSuccess;
      // Any other reason, such as a missing dependency, names another file.
      if (std::string_view reason = dlerror(); !reason.starts_with(path))
        reasons.append("; ").append(reason);
    }
  }
  return fail(CKStatusNoDevice,
              "cannot load HIP: no usable libamdhip64.so is in $HIP_PATH/lib, "
              "$ROCM_PATH/lib, the loader's path or /opt/rocm/lib%s",
              reasons.c_str());
}

CKStatus hip::openLibrary(const char *path, void *&library) {
  std::string loaded = findLoadedHip();
  if (!path)
    return loaded.empty() ? search(library) : open(loaded, library);
  if (isHip(path) && !loaded.empty() && !dlopen(path, RTLD_LAZY | RTLD_NOLOAD))
    return fail(CKStatusNoDevice,
                "cannot load HIP from %s: the process already has %s, and "
                "cannot use two",
                path, loaded.c_str());
  return open(path, library);
}
