# cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build
cmake_minimum_required(VERSION 3.21)
project(simulation LANGUAGES Fortran)

set(MODEL "${CMAKE_CURRENT_SOURCE_DIR}/../../examples-fortran/models/lorenz96" CACHE PATH "The trained network")

find_package(tensorbridge REQUIRED)
add_executable(simulation ../fpm/app/simulation.f90)
tensorbridge_generate(simulation MODEL "${MODEL}" NAME closure)
