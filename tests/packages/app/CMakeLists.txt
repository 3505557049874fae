# A user's project. It fetches RACE if it is given a URL, and otherwise finds an installed one.

cmake_minimum_required(VERSION 3.16)
project(app C CXX)
add_compile_options(-Wall -Wextra -Werror)

if(RACE_URL)
  include(FetchContent)
  FetchContent_Declare(race GIT_REPOSITORY ${RACE_URL} GIT_TAG main)
  FetchContent_MakeAvailable(race)
else()
  find_package(race 0.2 REQUIRED)
endif()

add_executable(shared app.cpp)
target_link_libraries(shared PRIVATE race::race)
add_executable(static app.c)
target_link_libraries(static PRIVATE race::static)
