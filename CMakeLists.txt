# For FetchContent and add_subdirectory. Cargo does the building, and these targets stand for its results:
#
#   race::race     librace.so
#   race::static   librace.a
#   race::command  the race command, which is built only with the target race_command, or for one that uses it

cmake_minimum_required(VERSION 3.16...3.31)

file(STRINGS Cargo.toml version REGEX "^version = ")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(race VERSION ${version} LANGUAGES C)

find_program(RACE_CARGO cargo HINTS "$ENV{CARGO_HOME}/bin" "$ENV{HOME}/.cargo/bin" NO_CMAKE_FIND_ROOT_PATH)
set(RACE_CARGO_PROFILE release CACHE STRING "Cargo's profile, whatever the build type is: release or dev")
set(RACE_CARGO_TARGET_DIR "${PROJECT_BINARY_DIR}/cargo" CACHE PATH "Where Cargo builds")
set(RACE_RUST_TARGET "" CACHE STRING "Rust's name of the platform to build for, such as aarch64-unknown-linux-gnu")

if(NOT CMAKE_SYSTEM_NAME STREQUAL Linux)
  message(FATAL_ERROR "RACE runs on Linux only")
elseif(NOT RACE_CARGO)
  message(FATAL_ERROR "RACE is built with Cargo, which was not found. Install Rust, set RACE_CARGO, "
                      "or use a built RACE through find_package(race)")
elseif(CMAKE_CROSSCOMPILING AND NOT RACE_RUST_TARGET)
  message(FATAL_ERROR "To cross-compile RACE, set RACE_RUST_TARGET")
endif()

set(arguments build --locked --profile ${RACE_CARGO_PROFILE} --target-dir "${RACE_CARGO_TARGET_DIR}")
set(environment --unset=CARGO_BUILD_TARGET --unset=MAKEFLAGS)
set(built "${RACE_CARGO_TARGET_DIR}")
if(RACE_RUST_TARGET)
  string(MAKE_C_IDENTIFIER ${RACE_RUST_TARGET} platform)
  string(TOUPPER ${platform} PLATFORM)
  list(APPEND arguments --target ${RACE_RUST_TARGET})
  list(APPEND environment "CC_${platform}=${CMAKE_C_COMPILER}" "CARGO_TARGET_${PLATFORM}_LINKER=${CMAKE_C_COMPILER}")
  set(binutils "LD=${CMAKE_LINKER}" "NM=${CMAKE_NM}" "OBJCOPY=${CMAKE_OBJCOPY}" "AR=${CMAKE_AR}")
  string(APPEND built "/${RACE_RUST_TARGET}")
else()
  set(binutils "")
endif()
# With musl, Rust makes no shared library unless it is told to link the C library dynamically.
execute_process(COMMAND "${RACE_CARGO}" --version --verbose OUTPUT_VARIABLE about_cargo)
if(RACE_RUST_TARGET MATCHES musl OR (NOT RACE_RUST_TARGET AND about_cargo MATCHES "host: [a-z0-9_-]*musl"))
  list(APPEND environment "RUSTFLAGS=$ENV{RUSTFLAGS} -Ctarget-feature=-crt-static")
endif()
string(REGEX REPLACE "^dev$" debug profile_dir ${RACE_CARGO_PROFILE})
string(APPEND built "/${profile_dir}")

set(cargo "${CMAKE_COMMAND}" -E env ${environment} "${RACE_CARGO}" ${arguments})
set(copy "${CMAKE_COMMAND}" -E copy_if_different)
set(shared "${PROJECT_BINARY_DIR}/librace.so.0")
set(static "${PROJECT_BINARY_DIR}/librace.a")
set(command "${PROJECT_BINARY_DIR}/bin/race")

# Cargo knows what is out of date. The copies change only if its results do, so nothing is linked again in vain.
add_custom_target(race_library
  COMMAND ${cargo} --package race-ffi
  COMMAND ${copy} "${built}/librace.so" "${shared}"
  BYPRODUCTS "${shared}"
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" USES_TERMINAL VERBATIM)
add_custom_command(OUTPUT "${static}"
  COMMAND "${CMAKE_COMMAND}" -E env ${binutils} sh race-ffi/package/archive.sh "${built}" "${static}"
  DEPENDS "${shared}"
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" VERBATIM)
add_custom_target(race_archive DEPENDS "${static}")
add_dependencies(race_archive race_library)
add_custom_target(race_command
  COMMAND ${cargo} --package race-cli
  COMMAND "${CMAKE_COMMAND}" -E make_directory "${PROJECT_BINARY_DIR}/bin"
  COMMAND ${copy} "${built}/race" "${command}"
  BYPRODUCTS "${command}"
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" USES_TERMINAL VERBATIM)

if(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  add_custom_target(race_all ALL)
  add_dependencies(race_all race_archive race_command)
endif()

# The same as in race-ffi/package/raceConfig.cmake.in.
add_library(race::race SHARED IMPORTED GLOBAL)
add_dependencies(race::race race_library)
set_target_properties(race::race PROPERTIES
  IMPORTED_LOCATION "${shared}"
  IMPORTED_SONAME librace.so.0
  INTERFACE_INCLUDE_DIRECTORIES "${PROJECT_SOURCE_DIR}/include")

add_library(race::static STATIC IMPORTED GLOBAL)
add_dependencies(race::static race_archive)
set_target_properties(race::static PROPERTIES
  IMPORTED_LOCATION "${static}"
  INTERFACE_INCLUDE_DIRECTORIES "${PROJECT_SOURCE_DIR}/include"
  INTERFACE_LINK_LIBRARIES "-pthread;${CMAKE_DL_LIBS};m;-Wl,-z,nodelete")

add_executable(race::command IMPORTED GLOBAL)
add_dependencies(race::command race_command)
set_target_properties(race::command PROPERTIES IMPORTED_LOCATION "${command}")
