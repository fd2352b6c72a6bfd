# Cross-compiles with Debian's toolchain. Libraries beyond libc come from sysroot/ in the build
# directory, which scripts/aarch64 fills.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)

# A try_compile reads this file again, with another build directory but the same environment.
get_property(in_try_compile GLOBAL PROPERTY IN_TRY_COMPILE)
if(NOT in_try_compile)
  set(ENV{PKG_CONFIG_SYSROOT_DIR} ${CMAKE_BINARY_DIR}/sysroot)
  set(ENV{PKG_CONFIG_LIBDIR} ${CMAKE_BINARY_DIR}/sysroot/usr/lib/aarch64-linux-gnu/pkgconfig)
  unset(ENV{PKG_CONFIG_PATH})
endif()
