# Builds some of the tests against an installed RACE, through its CMake package. run.sh calls it.

cmake_minimum_required(VERSION 3.16)
project(race_tests C CXX)
enable_testing()

# As a user of the first release wrote it.
find_package(race 0.1 REQUIRED)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(ACE REQUIRED IMPORTED_TARGET ACE)
add_compile_options(-Wall -Wextra -Werror)
add_compile_definitions(_GNU_SOURCE)

function(race_test name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE Threads::Threads ${ARGN})
  file(MAKE_DIRECTORY ${CMAKE_BINARY_DIR}/${name}.logs)
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${CMAKE_BINARY_DIR}/${name}.logs)
endfunction()

race_test(append append.c race::race)
race_test(processes processes.c race::static)
race_test(destructors destructors.cpp race::static)
race_test(backend ace/backend.cpp race::race PkgConfig::ACE)
